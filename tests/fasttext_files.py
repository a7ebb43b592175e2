"""Writes tiny fastText files with random weights, and predicts with them by fastText's rules in plain Python."""

import math
import re
import struct
from dataclasses import dataclass, field

import numpy as np

LOSS_NUMBERS = {"hs": 1, "ns": 2, "softmax": 3, "ova": 4}
WORDS = {
    "the": 90,
    "</s>": 60,
    "soup": 30,
    "goal": 20,
    "Hotel": 9,
    "café": 8,
    "中文": 7,
    "привет": 6,
    "good!": 5,
    "x": 1,
}


def fnv(data):
    state = 2166136261
    for byte in data:
        state = (state ^ (byte | 0xFFFFFF00 if byte > 127 else byte)) * 16777619 % 2**32
    return state


def dense(chance, rows, columns):
    """A matrix as the file holds it, and its values."""
    values = chance.normal(0, 1.5, (rows, columns)).astype("<f4")
    return struct.pack("<2q", rows, columns) + values.tobytes(), values.astype(float)


def quantiser(chance, codes, columns, width):
    """Random centroids as the file holds them, and the rows that the codes then stand for."""
    slices = codes.shape[1]
    last_width = columns - (slices - 1) * width
    centroids = chance.normal(0, 1.5, 256 * columns).astype("<f4")
    rows = np.zeros((len(codes), columns))
    for row, part in np.ndindex(codes.shape):
        size = last_width if part == slices - 1 else width
        start = part * 256 * width + int(codes[row, part]) * size
        rows[row, part * width : part * width + size] = centroids[start : start + size]
    return struct.pack("<4i", columns, slices, width, last_width) + centroids.tobytes(), rows


def quantised(chance, rows, columns, norms):
    codes = chance.integers(256, size=(rows, math.ceil(columns / 2)), dtype=np.uint8)
    written, values = quantiser(chance, codes, columns, 2)
    data = struct.pack("<?2qi", norms, rows, columns, codes.size) + codes.tobytes() + written
    if norms:
        codes = chance.integers(256, size=(rows, 1), dtype=np.uint8)
        written, factors = quantiser(chance, codes, 1, 1)
        data, values = data + codes.tobytes() + written, values * factors
    return data, values


@dataclass
class TinyModel:
    loss: str = "softmax"
    labels: dict = field(default_factory=lambda: {"__label__food": 30, "__label__sport": 20, "__label__travel": 10})
    words: dict = field(default_factory=WORDS.copy)
    dim: int = 5
    word_ngrams: int = 2
    minn: int = 2
    maxn: int = 4
    buckets: int = 101
    kept: int = -1  # buckets, after pruning
    quantise: bool = False
    norms: bool = False
    quantise_output: bool = False
    version: int = 12
    model: int = 3
    seed: int = 0

    def __post_init__(self):
        chance = np.random.default_rng(self.seed)
        self.word_rows = {spelt(word): row for row, word in enumerate(self.words)}
        chosen = chance.permutation(self.buckets)[: max(self.kept, 0)].tolist()
        self.kept_rows = {bucket: row for row, bucket in enumerate(chosen)}

        data = struct.pack("<2i", 793712314, self.version)
        data += struct.pack("<7i", self.dim, 5, 5, 1, 5, self.word_ngrams, LOSS_NUMBERS[self.loss])
        data += struct.pack("<5id", self.model, self.buckets, self.minn, self.maxn, 100, 1e-4)
        data += struct.pack(
            "<3i2q", len(self.words) + len(self.labels), len(self.words), len(self.labels), 9, self.kept
        )
        for kind, entries in enumerate([self.words, self.labels]):
            data += b"".join(spelt(name) + struct.pack("<xqb", count, kind) for name, count in entries.items())
        data += b"".join(struct.pack("<2i", *pair) for pair in self.kept_rows.items())

        shape = len(self.words) + (self.buckets if self.kept < 0 else self.kept), self.dim
        written, self.input = quantised(chance, *shape, self.norms) if self.quantise else dense(chance, *shape)
        data += bytes([self.quantise]) + written
        shape, both = (len(self.labels), self.dim), self.quantise and self.quantise_output
        written, self.output = quantised(chance, *shape, self.norms) if both else dense(chance, *shape)
        self.data = data + bytes([self.quantise_output]) + written

    def write(self, path="tiny.bin"):
        with open(path, "wb") as file:
            file.write(self.data)
        return path

    def tokens(self, text):
        """The words of a text, without labels, up to and with the first `</s>`."""
        labels = set(map(spelt, self.labels))
        tokens = [*re.findall(rb"[^ \n\r\t\v\f\0]+", text.encode("utf-8", "surrogatepass")), b"</s>"]
        return [
            token
            for token in tokens[: tokens.index(b"</s>") + 1]
            if token in self.word_rows or not (token in labels or token.startswith(b"__label__"))
        ]

    def subword_hashes(self, token):
        characters = re.findall(rb"[^\x80-\xbf][\x80-\xbf]*", b"<" + token + b">")
        longest = self.maxn if self.version == 12 and token != b"</s>" else 0
        return [
            fnv(b"".join(characters[start : start + size]))
            for size in range(max(self.minn, 1), longest + 1)
            for start in range(len(characters) - size + 1)
            if size > 1 or 0 < start < len(characters) - 1
        ]

    def ngram_hashes(self, tokens):
        signed = [(fnv(token) + 2**31) % 2**32 - 2**31 for token in tokens]
        hashes = []
        for start, state in enumerate(signed):
            for following in signed[start + 1 : start + self.word_ngrams]:
                state = (state * 116049371 + following) % 2**64
                hashes.append(state)
        return hashes

    def rows(self, text):
        tokens = self.tokens(text)
        hashes = [value for token in tokens for value in self.subword_hashes(token)] + self.ngram_hashes(tokens)
        buckets = [value % self.buckets for value in hashes]
        if self.kept >= 0:
            buckets = [self.kept_rows[bucket] for bucket in buckets if bucket in self.kept_rows]
        own = [self.word_rows[token] for token in tokens if token in self.word_rows]
        return own + [len(self.words) + bucket for bucket in buckets]

    def probabilities(self, text):
        logits = (self.output @ self.input[self.rows(text)].mean(axis=0)).tolist()
        if self.loss == "softmax":
            powers = [math.exp(logit - max(logits)) for logit in logits]
            return [power / sum(powers) for power in powers]
        if self.loss == "hs":
            return self.leaf_probabilities(logits)
        return [float(logit > 0) if abs(logit) > 8 else sigmoid(int((logit + 8) * 32) / 32 - 8) for logit in logits]

    def leaf_probabilities(self, logits):
        """Joins the two rarest subtrees until one is left. Of equals, older subtrees go first, then later labels."""
        result = [1.0] * len(self.labels)
        trees = [(count, 1, -label, [label]) for label, count in enumerate(self.labels.values())]
        for node in range(len(self.labels) - 1):
            left, right, *trees = sorted(trees)
            for label in left[3]:
                result[label] *= 1 - sigmoid(logits[node])
            for label in right[3]:
                result[label] *= sigmoid(logits[node])
            trees.append((left[0] + right[0], 0, node, left[3] + right[3]))
        return result


def spelt(name):
    return name if isinstance(name, bytes) else name.encode()


def sigmoid(value):
    return (1 + math.tanh(value / 2)) / 2


def numbered_labels(count):
    """Their counts have ties, which decide the shape of a Huffman tree."""
    return {f"__label__l{number}": (count - number + 1) // 2 for number in range(count)}
