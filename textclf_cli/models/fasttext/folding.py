"""Makes a scorer of a fastText file, doing once the arithmetic that fastText repeats for every text.

A logit is linear in the input rows. So the output matrix can be multiplied into them, which leaves a model of two
labels one number a row, and a known word's subwords can be added into its own row.
"""

from dataclasses import replace

import numpy as np

from textclf_cli.core.arrays import Floats
from textclf_cli.core.spill import SpillArray
from textclf_cli.errors import ModelError
from textclf_cli.models.fasttext.losses import make_head
from textclf_cli.models.fasttext.reader import END_OF_TEXT, FastTextFile
from textclf_cli.models.fasttext.scorer import FastTextScorer, is_folded
from textclf_cli.models.fasttext.settings import FastTextSettings
from textclf_cli.models.fasttext.words_kernel import word_hashes
from textclf_cli.text.keys import Keys, word_keys
from textclf_cli.text.tokenizer import Tokenizer

# Quantisation packs 4 * dsub bytes into one. Far past that, a small file would ask for all the memory there is.
MOST_EXPANSION = 512
WORDS_AT_ONCE = 8192


def make_scorer(source: FastTextFile, tokenizer: Tokenizer, store: SpillArray) -> FastTextScorer:
    """The scorer's rows go into `store`, an empty array of float32."""
    arguments, dictionary = source.arguments, source.dictionary
    head = make_head(source.loss, dictionary.label_counts)
    values = source.input.rows * min(head.outputs, arguments.dim) + source.output.rows * arguments.dim
    if 4 * values > MOST_EXPANSION * source.size:
        raise ModelError(f"its matrices would unpack to over {MOST_EXPANSION} times its size; import the .bin file")

    output = np.ascontiguousarray(head.output_rows(source.output.read(0, source.output.rows)).T)
    folded = is_folded(head, arguments.dim)
    options = FastTextSettings(
        loss=source.loss,
        dim=arguments.dim,
        word_ngrams=max(arguments.word_ngrams, 1),
        minn=min(arguments.minn, arguments.maxn),
        maxn=arguments.maxn if arguments.minn <= arguments.maxn else 0,
        buckets=arguments.buckets,
        pruned=source.pruning is not None,
        quantised=source.input.quantiser is not None,
    )
    scorer = FastTextScorer(
        options=options,
        keys=_token_keys(dictionary.words, tokenizer),
        word_hashes=word_hashes(dictionary.words + dictionary.labels),
        word_sizes=np.ones(len(dictionary.words), np.int32),
        rows=_read_rows(source, output if folded else None, store),
        label_counts=dictionary.label_counts.copy(),
        kept_buckets=source.pruning.buckets if source.pruning else None,
        output=None if folded else output,
    )
    return _with_subwords_added(scorer, dictionary.words) if options.maxn else scorer


def _read_rows(source: FastTextFile, output: Floats | None, store: SpillArray) -> Floats:
    """The input matrix, times `output` if that is given. Pruned buckets are put in ascending order."""
    for block in source.input.blocks():
        store.append(block if output is None else block @ output)
    width = source.input.columns if output is None else output.shape[1]
    # A small array may be the very block that was read, which cannot be written to.
    rows: Floats = np.require(store.finish().values, requirements="W").reshape(source.input.rows, width)
    if source.pruning:
        bucket_rows = rows[len(source.dictionary.words) :]
        bucket_rows[:] = bucket_rows[source.pruning.rows]
    return rows


def _with_subwords_added(scorer: FastTextScorer, words: list[bytes]) -> FastTextScorer:
    """Changes the words' rows in place, as a copy could be large."""
    sizes = scorer.word_sizes.copy()
    for first in range(0, len(words), WORDS_AT_ONCE):
        some = words[first : first + WORDS_AT_ONCE]
        sums, counts = scorer.table.subword_sums(some)
        has_subwords = np.array([word != END_OF_TEXT for word in some])
        part = slice(first, first + len(some))
        scorer.rows[part] += sums * has_subwords[:, None]
        sizes[part] += counts * has_subwords
    return replace(scorer, word_sizes=sizes)


def _token_keys(words: list[bytes], tokenizer: Tokenizer) -> Keys:
    keys = np.empty(len(words), np.uint32)
    for first in range(0, len(words), WORDS_AT_ONCE):
        some = [word.decode(errors="replace") for word in words[first : first + WORDS_AT_ONCE]]
        keys[first : first + len(some)] = word_keys(tokenizer, some)
    return np.unique(keys)
