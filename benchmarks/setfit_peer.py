"""Trains SetFit: ENCODER TRAIN TEST ITERATIONS. Its last line has the accuracy and the seconds of training."""

import json
import sys
import time
from tempfile import TemporaryDirectory

from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments


def main(encoder, train_path, test_path, iterations):
    train, test = Dataset.from_json(train_path), Dataset.from_json(test_path)
    started = time.perf_counter()
    model = SetFitModel.from_pretrained(encoder, device="cpu")
    with TemporaryDirectory() as folder:
        arguments = TrainingArguments(folder, num_iterations=int(iterations), save_strategy="no", report_to="none")
        Trainer(model, arguments, train_dataset=train).train()
    seconds = time.perf_counter() - started
    right = [found == label for found, label in zip(model.predict(list(test["text"])), test["label"], strict=True)]
    print("\n" + json.dumps([100 * float(sum(right)) / len(right), seconds]))


if __name__ == "__main__":
    main(*sys.argv[1:])
