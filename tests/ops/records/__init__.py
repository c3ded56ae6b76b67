"""One record per operator. test_generated.py derives every test from these."""

from . import arrays, elementwise, neural

RECORDS = [*elementwise.RECORDS, *arrays.RECORDS, *neural.RECORDS]
