"""The shipped model: cells, columns, prediction and its files. It needs no compiled code."""
