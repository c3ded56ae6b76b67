"""MindRecord, MindSpore's file format for datasets."""

from sorus.mindrecord.filewriter import FileWriter

__all__ = ["FileWriter"]
