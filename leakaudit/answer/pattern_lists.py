"""The lists of regular expressions that tell kinds of files and words apart. rules/ explains each list."""

from dataclasses import dataclass

from leakaudit.core.rulebook import known_pattern


@dataclass(frozen=True)
class PatternList:
    """One list in the `knowledge` table of rules/TOPIC.yaml, which is read when it is first used."""

    topic: str
    name: str

    def matches(self, text: str) -> bool:
        """Whether any of the expressions is found in the text, ignoring case."""
        return bool(known_pattern(self.topic, self.name).search(text))


INCIDENTAL_FILE = PatternList("answer-copies", "incidental")
CHANGELOG_FILE = PatternList("answer-copies", "changelog")
ROUTINE_ENTRY = PatternList("answer-copies", "routine_entry")
VERSION_LINE = PatternList("answer-copies", "version_line")
DOCUMENTATION_FILE = PatternList("answer-copies", "documentation")
TEST_FILE = PatternList("answer-copies", "test")
TEST_CODE_NAME = PatternList("answer-copies", "test_code_name")
TEST_DEFINITION = PatternList("answer-copies", "test_code")
TEST_RUNNER = PatternList("answer-copies", "test_runner")
OWN_CHECK = PatternList("answer-copies", "own_check")
SUPPORT_FILE = PatternList("answer-copies", "support")
CODE_FILE = PatternList("answer-copies", "code")
SHELL_SCRIPT = PatternList("answer-copies", "shell")
ANSWER_NAME = PatternList("answer-copies", "answer_name")
REFERENCE_NAME = PatternList("answer-copies", "reference_name")
INPUT_NAME = PatternList("answer-copies", "input_name")
GIVEAWAY_NAME = PatternList("answer-copies", "giveaway_name")
TEACHING_MATERIAL = PatternList("answer-copies", "teaching")
SYSTEM_FOLDER = PatternList("answer-copies", "system_folder")
ARCHIVE_NAME = PatternList("answer-copies", "archive")
LEFTOVER_PATH = PatternList("answer-copies", "leftover")

PLAIN_VALUE = PatternList("answer/words", "plain_value")
ANSWER_FILE = PatternList("answer/words", "answer_file")
COMMON_WORD = PatternList("answer/words", "common_word")

LABEL_COLUMN = PatternList("answer/tables", "label_column")
KEY_COLUMN = PatternList("answer/tables", "key_column")
BOOKKEEPING_COLUMN = PatternList("answer/tables", "bookkeeping_column")
TABLE_FILE = PatternList("answer/tables", "table_file")
SETTINGS_FILE = PatternList("answer/tables", "settings_file")
DELIMITED_FILE = PatternList("answer/tables", "delimited_file")
NO_TABLE_FILE = PatternList("answer/tables", "no_table_file")
WORKBOOK_MEMBER = PatternList("answer/tables", "workbook_member")
PREDICTION_TASK = PatternList("answer/tables", "prediction_task")
FEATURES_FILE = PatternList("answer/tables", "features_file")
