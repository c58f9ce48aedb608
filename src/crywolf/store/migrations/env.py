"""The script that alembic runs for `upgrade`."""

from alembic import context

from crywolf.store.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
