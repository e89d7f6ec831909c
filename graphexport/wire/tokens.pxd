# The tags of tokens, as spec/values.md numbers them.

cdef enum:
    # No operand
    NONE = 0
    FALSE = 1
    TRUE = 2
    NEXT_TEXT = 3
    ENDED_STR = 4
    # An unsigned operand
    STR = 5
    BYTES = 6
    BIG_INT = 7
    TEXT_REF = 8
    UINT = 9
    REF = 10
    BACK = 11
    COPY = 12
    LIST = 13
    TUPLE = 14
    SHAPED = 15
    STANDARD = 16
    DEFINE_CLASS = 17
    DEFINE_DICT = 18
    DEFINE_INSTANCE = 19
    # The 64 bits of a double
    FLOAT = 20
    # A signed operand. DECIMAL + k is the operand divided by ten to the power k.
    INT = 21
    DECIMAL = 22
    RENUMBERED = 31
    TAGS = 32

    # A STANDARD token's operand is the number of its parts, shifted over its type's code.
    CODE_BITS = 5

    # On a tape, a word is an operand shifted over its tag. One that does not fit takes two words
    # with WIDE added to the tag: its high half, then its low half.
    WIDE = 0x80

    # Text from this length on is never moved among the short text, nor hashed whole if avoidable.
    LONG_TEXT = 256

    # A column remembers this many ended or renumbered strings, as models for the next. Its first
    # so many lie among the long text, where small columns share what they have in common.
    MODELS = 32

    # An ENDED_STR can be spliced onto the text of one of this many tokens before it. Its first byte
    # is then SPLICED plus twice the distance, and 1 more to keep that text's end, not its start.
    NEIGHBOURS = 16
    SPLICED = 0x80

    # Ends an ENDED_STR; no UTF-8 has this byte.
    END = 0xFF

    MAX_COLUMNS = 4096
    MAX_COPY_HEIGHT = 32
    MAX_CLASS_NAME = 4096

    # The marks that are added to the kind in a class's definition
    FROM_STATE = 0x20
    HAS_HIDDEN = 0x40
    SHOWN_AS = 0x80

    # The estimate of memory, in bytes: for a node, and for each of its parts
    LIST_MEMORY = 80
    ELEMENT_MEMORY = 8
    DICT_MEMORY = 200
    FIELD_MEMORY = 32
    INSTANCE_MEMORY = 264
    OTHER_NODE_MEMORY = 800  # a set, a deque, or a pydantic model with its set of fields
    MEMBER_MEMORY = 64
    ATOM_MEMORY = 112
    NUMBER_MEMORY = 32
    TEXT_MEMORY = 80

    # A name in a definition, and an instance's declared fields, count as their length shifted so.
    NAME_BITS = 10
    DECLARED_BITS = 6

    # The first byte of a block
    PADDING = 0
    SERIAL = 1
    SERIAL_ZSTD = 2
    COLUMNS_ZSTD = 3
    COLUMNS = 4

    # The first byte of a number stream: a width of 0 to 8 bytes, and these flags
    WIDTH_MASK = 0x0F
    DELTA = 0x10
    SCALED = 0x20
    TABLE = 0x40
    UNSPLIT = 0x80


cdef struct Inline:
    # The token bytes from `first` on stand for one tag with the operands 0 to `span` - 1.
    int first
    unsigned long long span

cdef struct Meaning:
    unsigned char tag
    unsigned char operand

cdef Inline INLINE[32]
cdef Meaning MEANING[256]
cdef double POWERS_OF_TEN[9]
