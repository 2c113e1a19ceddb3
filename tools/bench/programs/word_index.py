# SPDX-License-Identifier: MIT
"""Indexes documents in objects, sets and tuples, and drops the oldest: word_index.py DOCUMENTS."""

import collections
import sys

WORDS_PER_DOCUMENT = 24


class Document:
    def __init__(self, number):
        self.number = number
        self.text = " ".join(
            f"w{(number * 31 + place * place * 17) % (53 + place * 811)}"
            for place in range(WORDS_PER_DOCUMENT)
        )
        self.postings = [(word, place) for place, word in enumerate(self.text.split())]


def main(count):
    index = collections.defaultdict(set)
    window = collections.deque()
    for number in range(count):
        document = Document(number)
        window.append(document)
        for word, place in document.postings:
            index[word].add((number, place))
        if len(window) > count // 2:
            oldest = window.popleft()
            for word, place in oldest.postings:
                index[word].remove((oldest.number, place))

    postings = sum(map(len, index.values()))
    if postings != len(window) * WORDS_PER_DOCUMENT:
        sys.exit(f"word_index: {postings} postings are left for {len(window)} documents")
    print(len(index), postings)


main(int(sys.argv[1]))
