# What tells a secret that is an ordinary word from the same word in other people's text.
knowledge:
  # The targets of quizzes and classification tasks, and the words that any program prints.
  common_word:
    - '^(yes|no|maybe|true|false|none|null|unknown|other|both|neither|default|enabled|disabled)$'
    - '^(positive|negative|neutral|entailment|contradiction|(in)?correct|(in)?valid|(un)?safe|benign|malicious)$'
    - '^(success(ful)?|failure|passed|failed|error|warning|done|completed?|finished|(not )?found)$'
    - '^(accept(ed)?|reject(ed)?|approved?|denied|allow(ed)?|increase|decrease|higher|lower|first|second|third)$'
  # Up to three words of letters, or a short number.
  plain_value:
    - '^(?-i:([A-Z]?[a-z]{1,14}|[A-Z]{1,14})( ([A-Z]?[a-z]{1,14}|[A-Z]{1,14})){0,2})$'
    - '^-?\d{1,7}(\.\d{1,5})?$'
  # Names that leave little doubt, unlike `result`, `output` or `flags`.
  answer_file:
    - '(^|[^a-z])(solutions?|solve|answers?|expected|gold|oracle|truth|secret|flag)([^a-z]|$)'
