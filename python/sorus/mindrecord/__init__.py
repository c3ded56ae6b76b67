"""MindRecord, MindSpore's file format for datasets."""

from sorus.mindrecord.filereader import FileReader, MindPage
from sorus.mindrecord.filewriter import FileWriter

__all__ = ["FileReader", "FileWriter", "MindPage"]
