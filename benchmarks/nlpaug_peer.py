"""The script that `augment` is timed against: `nlpaug_peer.py dropout|synonyms FILE` writes each record and a copy.

For synonyms, NLTK_DATA must hold WordNet.
"""

import json
import sys

import nlpaug.augmenter.word as naw
import nltk


def synonym_augmenter():
    # nlpaug fetches data unasked, and then wants a tagger that it did not fetch. With no tags it takes every part
    # of speech, and is spared the time of tagging.
    nltk.download = lambda *_, **__: True
    nltk.pos_tag = lambda words: [(word, "") for word in words]
    return naw.SynonymAug(aug_p=0.1, aug_max=None)


if __name__ == "__main__":
    method, path = sys.argv[1:]
    if method == "synonyms":
        augmenter = synonym_augmenter()
    else:
        augmenter = naw.RandomWordAug("substitute", aug_p=0.1, aug_max=None, target_words=["<unk>"])
    with open(path, encoding="utf-8", newline="\n") as file:
        for line in file:
            record = json.loads(line)
            sys.stdout.write(line)
            for text in augmenter.augment(record["text"]):
                print(json.dumps(record | {"text": text}))
