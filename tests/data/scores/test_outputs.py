import polars as pl
import pytest

from crywolf import CrywolfError
from tests.data.models import read_models


@pytest.mark.parametrize("blank", ["", "NA", "nan"])
def test_a_model_with_no_scores_is_not_passed_over(saved, blank):
    path = saved(f"item,label,tree,net\na,1,0.9,{blank}\nb,0,0.1,{blank}\n")
    with pytest.raises(CrywolfError, match="nothing in 'net'"):
        read_models(path)
    assert list(read_models(path, models=["tree"])[1]) == ["tree"]


def test_a_blank_column_of_a_frame_is_not_passed_over():
    with pytest.raises(CrywolfError, match="nothing in 'net'"):
        read_models(pl.DataFrame({"label": [1, 0], "tree": [0.9, 0.1], "net": None}))


def test_a_model_with_few_scores_is_a_model(saved):
    with pytest.raises(CrywolfError, match=r"For 'net', .* row 2 has no score"):
        read_models(saved("label,tree,net\n1,0.9,NA\n0,0.1,NA\n0,0.2,0.5\n"))


def test_misspelt_numbers_do_not_hide_a_model(saved):
    with pytest.raises(CrywolfError, match=r"'\(2.5\)' in column 'net'"):
        read_models(saved("label,tree,net,day\n1,0.9,(2.5),1.2.2026\n0,0.1,(1),2026-02-01\n"))


def test_which_columns_are_models(saved):
    text = "item,label,logit,rule,lang,notes\na,1,2.5,TRUE,en,\nb,0,\u22121,FALSE,de,\n"
    base, named = read_models(saved(text))
    assert "without 'lang'," in str(base.account)
    assert {name: list(named[name]) for name in named} == {"logit": [2.5, -1], "rule": [1, 0]}


def test_a_long_table_may_have_gold_labels(saved):
    base, named = read_models(saved("item,model,score,truth\na,x,1,1\nb,x,0,0\n"))
    assert (base.is_positive.tolist(), list(named)) == ([True, False], ["x"])
