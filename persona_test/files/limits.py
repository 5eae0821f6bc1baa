"""The limits on what is read. Each is far above real use; docs/formats.md lists them."""

MEGABYTE = 1_000_000

# Files that are held in memory whole.
DOCUMENT_BYTES = 64 * MEGABYTE
TABLE_BYTES = 256 * MEGABYTE
TABLE_ROWS = 2_000_000
TABLE_CELLS = 20_000_000
UNPACKED_WORKBOOK_BYTES = 128 * MEGABYTE

# Memories, which are read a row at a time.
STREAM_BYTES = 4_000 * MEGABYTE
STREAM_ROWS = 20_000_000

ROW_CHARACTERS = 10_000_000
COLUMNS = 20_000
NESTING = 50
DOCUMENT_VALUES = 5_000_000
# JSON with comments or trailing commas is read some 500 times slower than plain JSON.
JSON5_CHARACTERS = 500_000
# What YAML aliases may add to a document once they are written out.
ALIAS_VALUES = 1_000_000
ALIAS_CHARACTERS = 64_000_000
# Options are shown to a model under the letters A to Z.
OPTIONS = 26
