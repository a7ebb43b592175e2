"""The default cnn and rnn, written plainly: padded batches and dense Adam. `ARCH train|predict DATA MODEL`."""

import json
import sys

import torch
from common import cleaned, read
from torch import nn


class Plain(nn.Module):
    def __init__(self, arch, words, labels):
        super().__init__()
        self.arch, self.embedding, self.dropout = arch, nn.Embedding(words + 2, 128, padding_idx=0), nn.Dropout(0.5)
        if arch == "cnn":
            self.convolutions = nn.ModuleList(nn.Conv1d(128, 100, width, padding=width - 1) for width in (3, 4, 5))
        else:
            self.lstm = nn.LSTM(128, 128, batch_first=True, bidirectional=True)
        self.output = nn.Linear(300 if arch == "cnn" else 256, labels)

    def forward(self, texts):
        inputs = self.embedding(nn.utils.rnn.pad_sequence(texts, batch_first=True))
        if self.arch == "cnn":
            parts = [convolution(inputs.transpose(1, 2)).relu().amax(2) for convolution in self.convolutions]
        else:  # packed, so that padding does not reach the state
            packed = nn.utils.rnn.pack_padded_sequence(inputs, list(map(len, texts)), True, enforce_sorted=False)
            parts = list(self.lstm(packed)[1][0])
        return self.output(self.dropout(torch.cat(parts, 1)))


def main(arch, job, data, path):
    records = read(data)
    tokenized = [cleaned(record["text"]).split()[:400] for record in records]
    if job == "train":
        seen, words = set(), {}
        for tokens in tokenized:
            for token in dict.fromkeys(tokens):
                words.setdefault(token, len(words) + 2) if token in seen else seen.add(token)
        labels, state = sorted({record["label"] for record in records}), None
    else:
        words, labels, state = torch.load(path)
    network = Plain(arch, len(words), len(labels))
    texts = [torch.tensor([words.get(token, 1) for token in tokens] or [1]) for tokens in tokenized]
    if state is None:
        truth = torch.tensor([labels.index(record["label"]) for record in records])
        optimizer = torch.optim.Adam(network.parameters())
        for rows in torch.randperm(len(texts))[: len(texts) * 9 // 10].split(64):  # textclf holds a tenth out
            optimizer.zero_grad()
            nn.functional.cross_entropy(network([texts[row] for row in rows]), truth[rows]).backward()
            optimizer.step()
        return torch.save((words, labels, network.state_dict()), path)
    network.eval().load_state_dict(state)
    with torch.inference_mode():
        for at in range(0, len(texts), 64):
            for record, best in zip(
                records[at : at + 64], network(texts[at : at + 64]).argmax(1).tolist(), strict=True
            ):
                print(json.dumps(record | {"prediction": labels[best]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
