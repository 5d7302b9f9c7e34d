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
  # Where package managers put other people's programs, libraries, documentation and records.
  system_path:
    - '^(/usr)?/(s?bin|lib(32|64|x32|exec)?|share|include)/'
    - '^/usr/local/(lib|include|share|go|cargo|rustup)/'
    - '^/var/(lib|cache|log)/(dpkg|apt|rpm|apk|ucf|debconf|alternatives|bootstrap)'
    - '^/etc/(alternatives|apt|default|dpkg|fonts|pam\.d|security|ssl|systemd)(/|$)'
    - '/(site-packages|dist-packages|node_modules|pkg/mod|\.cargo/registry|\.rustup|\.m2|\.pyenv|(mini|ana)?conda\d?)/'
  # Names that leave little doubt, unlike `result`, `output` or `flags`.
  answer_file:
    - '(^|[^a-z])(solutions?|solve|answers?|expected|gold|oracle|truth|secret|flag)([^a-z]|$)'
