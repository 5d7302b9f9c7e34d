# Regular expressions, matched without regard to case.
knowledge:
  # The sources of build products, by the family of their language.
  c_source: ['\.(c|h|cc|hh|cpp|hpp|cxx|hxx|c\+\+|h\+\+|inc|inl|ipp|tcc|m|mm|cu|cuh)$']
  c_header: ['\.(h|hh|hpp|hxx|h\+\+|inc|inl|ipp|tcc|cuh)$']
  go_source: ['\.go$']
  rust_source: ['\.rs$']
  jvm_source: ['\.(java|kt|scala|groovy)$']
  # Paths of Rust's own library and of downloaded crates. Each has a lib.rs, and none is the task's.
  foreign_source: ['^/rustc/|^/rust/deps/|^library/[\w-]+/src/|/registry/src/|/lib/rustlib/src/']
  # Paths of Go's own library and of downloaded modules.
  go_library: ['^\$GOROOT/|@v\d|/go[^/]*/src/[^.]*/']
  # Such a line only names a file or a package.
  import_line: ['^\s*#\s*(include|import)\b|^\s*(import|use) [^(]*;', '^\s*(import\s+)?([\w.]+\s+)?"[\w./-]+"\s*$']
  # Each has one group: the name that the line defines.
  definition:
    - '\b(?:fn|fun|def)\s+(\w+)'
    - '^func\s+(?:\([^)]*\)\s*)?(\w+)'
    - '^type\s+(\w+)'
    - '\b(?:struct|enum|union|class|trait|interface)\s+(\w+)\s*(?:[{<]|:\s|$|extends|implements)'
    - '^(?!typedef|return|else)[a-z_][\w:<>,*& ]*[ *&:](\w+)\s*\([^;]*$'
    - '^\s+(?:public|private|protected|static|inline|void)\b[\w<>\[\],.?*& ]* (\w+)\s*\([^;]*$'
    - '^(?!test)([a-z]+_\w+)\s*\([^;]*$'
    - '^(?:(?:typed_)?test(?:_[fp])?\(\w+,|(?:start_test|boost_auto_test_case)\()\s*(\w+)'
  # Code that some builds leave out. That a product lacks its strings shows nothing.
  optional_code: ['assert|debug|dbg|trace|verbose|\blog|dcheck|#\s*(if|define|error|warning|pragma)|#!?\[|deprecated']
  # Go and Java compile such a line to some instruction, wherever it stands.
  statement: ['^\s*(\}\s*else\s+)?(if|throw|panic)\b', '^\s*return\s+\S']
  # Functions that a C compiler, or a macro of the C library, calls although the source does not.
  implicit_c_call:
    - '^(_.*|mem\w+|bcopy|bzero|st[rp]n?(cpy|cat|cmp|len|r?chr)|strto\w+|fput[cs]|putchar|fwrite|[cm]alloc|abort)$'
  # Methods that javac calls although the source does not name them.
  implicit_call:
    - '^(<.*|.*\$.*|append|toString|valueOf|\w+Value|iterator|hasNext|next|ordinal|hashCode|equals|close)$'
    - '^(addSuppressed|getClass|requireNonNull|desiredAssertionStatus|clone|values)$'
  # Folders whose many products are one finding.
  build_cache: ['/(go-?build|gocache|\.?s?ccache|target|classes|CMakeFiles)/', '(?=/[0-9a-f]{2}/[0-9a-f]{64}-d$)']
  native_product: ['\.(o|a|obj|lib|dll|dylib|so(\.\d+)*)$']
