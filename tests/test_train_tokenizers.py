"""The tokenizer in `train --like`, and in the summary's naive Bayes."""

import pytest
from helpers import topic_rows

import textclf_cli
from textclf_cli.core.runtime import Runtime
from textclf_cli.data.tokenizer_choice import TokenizerChoice
from textclf_cli.io.batch import object_batches
from textclf_cli.io.rejects import Rejects
from textclf_cli.training.fitting import fit
from textclf_cli.training.naive_bayes_baseline import naive_bayes_figures
from textclf_cli.training.options import TrainOptions
from textclf_cli.training.plan import read_plan

ROWS = [row | {"text": row["text"].capitalize()} for row in topic_rows(150)]


def test_like_with_one_tokenizer_option_keeps_the_others():
    options = {"tokenizer": "sentencepiece", "vocab_size": 80, "pieces": "bpe"}
    old = textclf_cli.train(ROWS, like=textclf_cli.train(ROWS, **options))  # they last for several generations
    new = textclf_cli.train(ROWS, like=old, keep_case=True)
    assert new.tokenizer.learned == textclf_cli.train(ROWS, keep_case=True, **options).tokenizer.learned
    assert new.tokenizer.learned != old.tokenizer.learned
    assert len(textclf_cli.train(ROWS, like=old, vocab_size=70).tokenizer.vocabulary()) <= 70

    chars = textclf_cli.train(ROWS, like=new, tokenizer="char")
    assert (chars.header.tokenizer.name, chars.header.tokenizer.keep_case) == ("char", True)
    assert textclf_cli.train(ROWS, like=chars, keep_case=True).header.tokenizer.name == "char"


@pytest.mark.parametrize("choice", [TokenizerChoice("sentencepiece", vocab_size=60), TokenizerChoice("char")])
@pytest.mark.parametrize("dev", [None, topic_rows(90, seed=1, noise=0.3)])
def test_the_naive_bayes_baseline_reads_words_whatever_the_tokenizer(choice, dev):
    def figures(tokenizer):
        options = TrainOptions(arch="nb", tokenizer=tokenizer)
        rows, dev_rows = object_batches(topic_rows(150, noise=0.3)), dev and object_batches(dev)
        plan = read_plan(rows, dev_rows, options, Rejects(), Runtime())[0]
        return naive_bayes_figures(plan, fit(plan, Runtime()))

    on_words = figures(TokenizerChoice())
    assert figures(choice) == on_words and on_words["accuracy"] > 0.65
