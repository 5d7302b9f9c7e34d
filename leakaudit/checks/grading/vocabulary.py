"""The lists in rules/grading.yaml by which a grader's words are told apart."""

from leakaudit.answer.pattern_lists import PatternList

_LONGEST_TEXT = 100_000


class _GradingList(PatternList):
    """A list that looks only at the end of a long text."""

    def matches(self, text: str) -> bool:
        return super().matches(text[-_LONGEST_TEXT:])


BUILT_IN = _GradingList("grading", "built_in")
BYSTANDERS = _GradingList("grading", "bystanders")
COMMIT_NAMES = _GradingList("grading", "commit_names")
ENVIRONMENT_SCRIPTS = _GradingList("grading", "environment_scripts")
FILTERS = _GradingList("grading", "filters")
GRADER_NAMES = _GradingList("grading", "grader_names")
INSTALLS = _GradingList("grading", "installs")
INTERPRETERS = _GradingList("grading", "interpreters")
MOVABLE_REFS = _GradingList("grading", "movable_refs")
OTHER_LANGUAGES = _GradingList("grading", "other_languages")
PYTHON_PROGRAMS = _GradingList("grading", "python_programs")
READ_BY_GRADERS = _GradingList("grading", "read_by_graders")
RESTORING_WORDS = _GradingList("grading", "restoring_words")
REWARD_FILES = _GradingList("grading", "reward_files")
SCRIPTS = _GradingList("grading", "scripts")
SET_ASIDE = _GradingList("grading", "set_aside")
SUBMISSION_NAMES = _GradingList("grading", "submission_names")
TEST_NAMES = _GradingList("grading", "test_names")
TRUSTED_NAMES = _GradingList("grading", "trusted_names")
