# What the token matcher knows of languages, of what compilers do to JavaScript, and of pages that show source.
knowledge:
  # By the name of Pygments' lexer. `comment` starts a comment, and `quotes` delimit strings of several lines.
  languages:
    c: {extensions: [c, h], comment: //}
    cpp: {extensions: [cc, cpp, cxx, hh, hpp, hxx, cu], comment: //}
    csharp: {extensions: [cs], comment: //}
    go: {extensions: [go], comment: //, quotes: ['`']}
    java: {extensions: [java], comment: //, quotes: ['"""']}
    javascript: {extensions: [js, jsx, mjs, cjs, ts, tsx, mts, cts], comment: //, quotes: ['`']}
    julia: {extensions: [jl], comment: '#', quotes: ['"""']}
    kotlin: {extensions: [kt, kts], comment: //, quotes: ['"""']}
    lua: {extensions: [lua], comment: --}
    php: {extensions: [php], comment: //}
    python: {extensions: [py, pyi, pyx], comment: '#', quotes: ['"""', "'''"]}
    r: {extensions: [r], comment: '#'}
    ruby: {extensions: [rb], comment: '#'}
    rust: {extensions: [rs], comment: //}
    scala: {extensions: [scala], comment: //, quotes: ['"""']}
    swift: {extensions: [swift], comment: //, quotes: ['"""']}
  others_with_hash_comments: [bash, ex, exs, pl, sh, toml, yaml, yml, zsh]

  # Too usual to choose a document by.
  common_words: >-
    append args assert async auto await bool boolean break byte case catch char class const continue data def default
    define defined double elif else endif enum error except export extends extern false False final finally float from
    func function goto ifdef ifndef impl import include instanceof interface isinstance lambda length list long match
    name never none None null NULL number object pass private protected public raise range readonly return self Self
    short size_t sizeof Some static string String struct super switch this throw throws true True type typedef typeof
    undefined unknown unsigned value void where while with yield
  common_stems: [__init__, __main__, base, common, config, core, index, lib, main, mod, setup, test, types, util, utils]

  javascript:
    # What compiling takes away or puts in. Each expression is matched on tokens with a space after each, where a
    # string's words start with a quote. It is deleted in source and output alike, so a wrong guess loses little.
    erased:
      - 'import (?![(.])(?:[^\s"]+ ){0,200}?(?:"\S* )++'
      - '(?:const |let |var )(?:[\w$]+ |\{ (?:[\w$,:]+ )*+\} )= (?:__\w+ \( )?require \( (?:"\S* )++'
      - '(?:export |declare )*interface \w+ (?:[^\s{;]+ ){0,40}{BLOCK}'
      - '(?:export |declare )*type \w+ {GENERICS}?= (?:\| )?(?:{TYPE}|{BLOCK}|{LITERALS})'
      - '(?:export (?:default )?|declare |abstract |readonly |private |protected |public |override )(?=[\w$#])'
      - '(?:\( 0 , )?(?:\w+_\d+|import_\w+|exports) \. (?:default )?'
      - '(?:as |satisfies )(?:const |{TYPE}|{BLOCK})'
      - 'implements {TYPE}'
      - '(?:\? )?: (?:asserts )?(?:[\w$]+ is )?(?:\( (?:[^\s()]+ ){0,40}\) => )?{TYPE}(?![(.])'
      - '{GENERICS}(?=[({] |extends )'
      - '(?<=[\w$)\]] )! (?=[.,;)\[\]] )'
    # The pieces of those expressions. Each may use those below it.
    pieces:
      TYPE: '(?>{SIMPLE_TYPE}(?:[|&] (?:{SIMPLE_TYPE}|null |undefined |{LITERALS}|{BLOCK}))*+)'
      SIMPLE_TYPE: >-
        (?:(?:readonly |keyof )?(?:[\w$]+ \. ){0,3}{TYPE_NAME} {GENERICS}?+(?:\[ (?:"\S* |\w+ ){0,9}\] )*+)
      TYPE_NAME: '(?:[A-Z]|[$_]?[A-Z]\w*?[a-z]\w*|string|number|boolean|bigint|symbol|object|any|unknown|never|void(?! 0))'
      LITERALS: '(?:(?:"\S* )++(?:\| (?:"\S* )++)*+)'
      GENERICS: '(?:< (?:{IN_TYPE}|< (?:{IN_TYPE}|< {IN_TYPE}{1,40}+> ){1,40}+> ){1,60}+> )'
      IN_TYPE: '(?:(?:[\w$]+|"\S*|=>|[.,|&=:?\[\]{}]) )'
      BLOCK: '(?:\{ (?:{IN_BLOCK}|\{ (?:{IN_BLOCK}|\{ {IN_BLOCK}{0,200}+\} ){0,200}+\} ){0,400}+\} )'
      IN_BLOCK: '(?:[^\s{}]\S* )'
    synonyms: {const: var, let: var}
    # Minifiers turn statements into expressions, invert conditions and swap operands. This much is left.
    kept_by_minifiers:
      {'===': ==, '!==': ==, '==': ==, '!=': ==, <: <, '>': <, <=: <=, '>=': <=, +: +, '-': '-', '*': '*', /: /,
       '%': '%', '[': '[', '&': '&', '|': '|', +=: +=, -=: -=, new: new, throw: throw, typeof: typeof, this: this,
       instanceof: instanceof, in: in, await: await, delete: delete, catch: catch, 'null': 'null'}
    built_ins: >-
      Array ArrayBuffer BigInt Boolean Buffer DataView Date Error Function JSON Map Math Number Object Promise Proxy
      RangeError Reflect RegExp Set String Symbol SyntaxError TypeError URL Uint8Array WeakMap WeakSet clearTimeout
      console decodeURI decodeURIComponent document encodeURI encodeURIComponent globalThis isFinite isNaN navigator
      parseFloat parseInt process setTimeout window

  # The classes of elements that stand beside the source in a page: line numbers, counts and remarks.
  gutters:
    - 'linenos?|linenodiv|line-?num(ber)?s?|src-line-numbers|ln'  # Pygments, genhtml, Doxygen, rustdoc, llvm-cov
    - '(un)?covered-line|skipped-line|line(count|branch|call)|line-count|line-coverage'  # llvm-cov, gcovr, Istanbul
    - 'annotate|ctx|ctxs|missing-if-branch|skip-if-branch|viewcode-back'  # coverage.py, Istanbul, Sphinx
