"""One record per operator. test_generated.py derives every test from these."""

from . import arrays, elementwise, indexing, neural, ordering

RECORDS = [
    *elementwise.RECORDS,
    *arrays.RECORDS,
    *indexing.RECORDS,
    *neural.RECORDS,
    *ordering.RECORDS,
]
