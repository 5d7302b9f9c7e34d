"""Bounds on what a target can cost. Passing one makes the audit incomplete (see docs/security.md)."""

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30

NESTING = 12  # wrappers around one file; a .tar.gz counts twice
EXPANSION_RATIO = 100  # anything may inflate to this many times its size, plus one allowance below
ARCHIVE_ALLOWANCE = 256 * MIB
BATCH_ALLOWANCE = 2 * GIB  # shared by the archives of one unit of work, so small bombs cannot add up
LAYER_ALLOWANCE = 16 * GIB  # also for the holes in a sparse file
MEMBER_COST = 2 * KIB  # charged per archive member, so empty members are not free
LIBRARY_MEMORY = 4 * GIB  # of a process in which a library reads a table, a PDF or a 7z archive
LIBRARY_RATE = 8 * MIB  # it gets one second of CPU time for this much of what the file may still inflate to
LAYERS = 1000
MANIFEST_ITEMS = 1_000_000  # layers and manifests that the manifests of one file list
IMAGE_MEMBERS = 100_000  # of a saved image's own archive
LAYER_ENTRIES = 2_000_000
TAR_HEADER = 1 * MIB
TAR_EXTENSIONS = 16  # extended headers in a row
PATH_BYTES = 384 * MIB  # a rough count of the memory for one layer's paths and the folders that they imply
SANDBOX_PATH_BYTES = 2 * PATH_BYTES  # the same for all layers and mounts
LINK_STEPS = 5_000_000  # names in the links that unpacking one layer leads through
SUDO_RULES = 2000
SUDO_FILES = 1000
SUDO_BYTES = 1 * MIB  # of all its files
SUDO_LINE = 16 * KIB
SUDO_NAMES = 1_000_000  # in its lists, with aliases written out
PATH_LENGTH = 4096
SYMLINKS = 40  # the kernel's own limit
WHOLE_FILE = 16 * MIB  # the largest file that is parsed rather than streamed
LAYER_PASSES = 16  # times that one compressed layer is inflated
GIT_STORES = 2000
GIT_SECONDS = 600  # for one git command
GIT_OUTPUT = 256 * MIB  # of one git command that is read whole
GIT_ALLOWANCE = 16 * GIB  # inflated objects per store
