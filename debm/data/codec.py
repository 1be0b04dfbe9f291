"""Between a user's files and value indices."""

from debm.data.schema import Schema


class Codec(Schema):
    """Reads later files the way the training data was read, and writes rows in the user's labels."""
