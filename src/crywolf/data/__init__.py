"""Files and frames in; checked scores, ratings, features and spans out.

`sources.read_table` gives a `Sheet` of anything that `formats` or a data frame holds, and `roles`
says which column is what. `scores`, `ratings`, `features` and `spans` each check one kind of input.
A `table.Table` is the same to them in memory and in one of the `engines`.

Work on plain arrays never imports polars, so `arrays`, `answers`, `classes`, `hashing`, `limits`,
`offsets`, `roles`, `saving`, `scores` and `scores.reading` import it late or not at all.
"""
