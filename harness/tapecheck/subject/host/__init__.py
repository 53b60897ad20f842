"""The host: what runs inside a subject's process.

It needs only Python 3.9, NumPy and the subject, and is loaded by its path, so tapecheck need not
be installed beside it. It and each framework's `host.py` therefore import nothing else of ours.
"""
