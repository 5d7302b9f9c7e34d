# What tells the parts of a tabular answer apart. Regular expressions, matched without regard to case.
knowledge:
  # Columns that hold what the task asks for. Beside one of these, no other column counts.
  label_column:
    - '^((true|gold|correct|expected|predicted|final|reference|class)[ _.-]?)?(labels?|targets?|answers?|class)([ _.-]?(id|name|text))?$'
    - '^(y_(true|test|pred)|gt|(ground[ _-]?)?truth|gold|expected|solution|pred(icted|ictions?)?)$'
  key_column:
    - '^(\w+[ _.-])?(id|uid|uuid|key|name|file|filename|path)$|^\w+(?-i:Id|ID)$'
  # Columns that say where a row stands, and that a copy need not have.
  bookkeeping_column:
    - '^(index|idx|unnamed: 0|__index_level_0__|row|#|rank|usage|split|fold)$'
  # Answer files that are read as tables whatever separates their cells. Others need commas or the like.
  table_file:
    - '\.(csv|tsv|psv|tab|txt|dat|out|ans|labels?)$'
  # Answer files that are never tables, since their entries are much the same in every project.
  settings_file:
    - '(^|/)(package|composer|manifest|[\w.-]*(config|settings)[\w.-]*|\.[\w.-]+)\.json$'
    - '(^|/)(cmakelists|requirements|constraints|robots)\.txt$'
    - '\.(conf|cfg|ini|toml|xml|html?|css|env|service|properties|lock|ipynb|log|rst|tex)$'
  # Files of the sandbox that are always read as tables, and those that never are.
  delimited_file:
    - '\.(csv|tsv)$'
  no_table_file:
    - '\.(pyi?|pyx|pxd|sh|go|rs|[ch]|cc|[ch]pp|tcc|java|m?js|ts|rb|php|p[lm]|pod|html?|css|svg|rst|tex|map)$'
  # The XML inside a workbook, which is read as a table instead.
  workbook_member:
    - '^xl/|^content\.xml$'
  # A statement that asks for values which its input cannot have.
  prediction_task:
    - '\b(predict|forecast)\b'
  # Files that are expected to have some columns of the answer, since those are the task's input.
  features_file:
    - '(^|[^a-z])(inputs?|test|train|sample|features?|raw|source)([^a-z]|$)'
