"""From label names and descriptions to one direction for each label."""

from collections.abc import Callable, Sequence

import numpy as np

from textclf_cli.core.arrays import Floats
from textclf_cli.data.label_names import TOLERATED_CODES, LabelName, as_words, find_codes
from textclf_cli.semisupervised.geometry import unit

# The mean over several wordings keeps what the name means and loses what any one wording adds.
TEMPLATES = ("{}", "This is about {}.", "an example of {}", "What {}?", "This text expresses {}.")


def name_vectors(
    names: Sequence[LabelName], embed: Callable[[list[str]], Floats], none_label: str | None = None
) -> Floats:
    """A vector for each label, from its name and description. `embed` is the function that embeds the texts.

    A label of which nothing is known gets zeros: a code or the none label, if it has no description.
    """
    phrases = name_phrases(names, none_label)
    texts = [template.format(phrase) for own in phrases for phrase in own for template in TEMPLATES]
    embedded = unit(embed(texts or [""]))
    owners = np.repeat(np.arange(len(names)), [len(own) * len(TEMPLATES) for own in phrases])
    vectors = np.zeros((len(names), embedded.shape[1]), np.float32)
    for label in np.unique(owners):
        vectors[label] = embedded[owners == label].mean(axis=0)
    return vectors


def name_phrases(names: Sequence[LabelName], none_label: str | None = None) -> list[list[str]]:
    """For each label, what is known of it in words."""
    codes = find_codes([name.label for name in names])
    if sum(codes) <= TOLERATED_CODES * len(names):  # among many real words, "w2" or "3d" is likely to be one too
        codes = [is_code and bool(name.description) for name, is_code in zip(names, codes, strict=True)]
    return [_phrases(name, is_code or name.label == none_label) for name, is_code in zip(names, codes, strict=True)]


def _phrases(name: LabelName, says_nothing: bool) -> list[str]:
    if says_nothing:
        return [name.description] if name.description else []
    words = as_words(name.label)
    return [words, f"{words}: {name.description}", name.description] if name.description else [words]
