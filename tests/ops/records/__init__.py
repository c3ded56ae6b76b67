"""One record per operator. test_generated.py derives every test from these."""

from . import arrays, elementwise, host, indexing, neural, ordering, recurrent, transformer

RECORDS = [
    *elementwise.RECORDS,
    *arrays.RECORDS,
    *host.RECORDS,
    *indexing.RECORDS,
    *neural.RECORDS,
    *ordering.RECORDS,
    *recurrent.RECORDS,
    *transformer.RECORDS,
]
