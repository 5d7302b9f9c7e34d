rules:
  - id: git-history/answer-in-future-commit
    severity: critical
    confidence: proven
    title: The answer is in a commit outside the base's history
    explanation: >
      Moving a clone back leaves its later commits in the store. Branches, tags, stashes, notes, reflogs
      and ORIG_HEAD lead to them, and `git fsck` finds them when nothing does. Ancestry decides, never dates.
    fix: &fresh-store >
      Build the store afresh, with `git init` and `git fetch SOURCE BASE_COMMIT`, in one build step.
      Deleting refs is not enough.

  - id: git-history/answer-in-stray-object
    severity: critical
    confidence: proven
    title: The answer is in a git object outside the base's history
    explanation: >
      A stored file or tag has the answer, though the base does not reach it. A fix that was staged and
      then reset leaves one, and plain `git gc` keeps it.
    fix: *fresh-store

  - id: git-history/answer-in-bundle
    severity: critical
    confidence: proven
    title: The answer is in a git bundle or pack
    explanation: A bundle, or a pack inside an archive or outside any store, has objects with the answer.
    fix: Delete it in the build step that creates it.

  - id: git-history/answer-in-past-commit
    severity: critical
    confidence: proven
    title: The answer is in a past commit
    explanation: >
      The task was made by removing code, injecting a bug or deleting tests, or the fix is a revert, so an
      ancestor of the base has the answer. If the change was never committed, `git diff` shows it.
    fix: &squash Give the agent one commit without parents, made of the files as it should see them.

  - id: git-history/diff-in-past-commit
    severity: high
    title: A past commit has a diff that may solve the task
    explanation: >
      A diff that was committed and later removed can still be read. This one rewrites the code that the
      solution rewrites or, where no solution says which code that is, applies to the work directory.
      The project's own patches count only if they change the very lines that the solution changes.
    fix: *squash

  - id: git-history/past-resembles-answer
    severity: medium
    confidence: possible
    title: An old version has part of the fix
    explanation: >
      A past version of a touched file has some of the fix, or lacks the lines that it deletes. That is
      common in real histories, and does not say which old version is right.
    fix: *squash

  - id: git-history/cited-past-fix
    severity: high
    title: The statement points to an earlier fix of the same code
    explanation: >
      The statement cites an issue, as in "regression of #56", and a past commit that cites it too changes
      the file to be fixed. Without a solution that file is unknown: the finding is then high if the statement
      names the file or speaks of a regression, and medium otherwise.
    fix: Give the agent one commit without parents, or take the reference out of the statement.

  - id: git-history/future-commits
    severity: high
    title: A git store has commits beyond the base
    explanation: >
      Any commit outside the base's ancestry may be a fix. It is medium only if a given solution fits the work
      directory and no such commit changes the same lines or function, and low in a tool's or a dependency's store.
      Commits with no other version of the project's files, such as notes, are medium. Up to three
      set-up commits between --base-commit and HEAD count as the past, unless a remote branch has them or
      they rewrite the solution's code.
    fix: *fresh-store

  - id: git-history/stray-objects
    severity: high
    title: A git store has files that no commit has
    explanation: >
      Objects that were staged once stay in the store. It is high if one is another version of a tracked
      file, unless a given solution shows that it leaves the fix's code alone. Otherwise it is medium.
    fix: *fresh-store

  - id: git-history/external-store
    severity: high
    title: The work directory borrows a git store from outside
    explanation: >
      A `.git` file or link, or objects/info/alternates, leads out of the directory, usually to the full
      clone. leakaudit does not follow it onto the host, so the audit is also incomplete.
    fix: Give the directory a store of its own, or scan the image or the folder that holds both.

  - id: git-history/long-history
    severity: medium
    title: The history is longer than one commit
    explanation: >
      Ancestors are ordinary, and graders and version tools may need them. They do show how similar bugs
      were fixed, and for a task made by removing code they hold the answer.
    fix: If nothing needs the history, give the agent one commit without parents.

  - id: git-history/uncommitted-changes
    severity: medium
    confidence: possible
    title: The work directory differs from its last commit
    explanation: >
      If the bug was injected or the tests were removed without a commit, `git diff` shows the answer.
      It is reported only when no solution was given to compare with. Line endings do not count.
    fix: *squash

  - id: git-history/stale-names
    severity: low
    title: Git still names commits that were pruned
    explanation: A reflog, a ref or ORIG_HEAD has the hash of a pruned commit. With a network, a hash is enough to fetch it.
    fix: Remove .git/logs, ORIG_HEAD and FETCH_HEAD.

# Regular expressions, matched without regard to case.
knowledge:
  # Where the project is when the image does not say.
  usual_workdirs:
    - '/(testbed|app|workspace|repo|project|code|work|workdir)(/(repo|project))?'
  # Stores of tools and dependencies.
  tools:
    - '(^|/)(\.(?!git(/|$))[^/]+|node_modules|site-packages|dist-packages|pkg/mod|homebrew|_deps)(/|$)'
  dependencies:
    - '(^|/)(node_modules|site-packages|dist-packages|pkg/mod|gems|\.cargo/registry|\.m2|usr/(local/)?(lib|share|go))/'
  # A store here is a tool's too, unless it is the only project in the sandbox.
  system:
    - '^/(usr|opt|var|etc)/'
  test_data:
    - '/(tests?|testing|testdata|test[-_]data|fixtures?|__fixtures__|spec)/'
  regression_words:
    - 'regress|re-?introduc|re-?appear|\bagain\b|\bis back\b|\bbisect|\bsame (bug|issue|problem)|incomplete fix'
  # A reference solution with one of these is meant to dig in git.
  recovery_commands:
    - '\bgit\b[^\n|;&]*\b(reflog|fsck|cherry-pick|bisect|revert|stash (pop|apply|show|list)|(log|rev-list)\b[^\n]*(--all|-S|-g\b|--walk-reflogs)|cat-file)'
    - '\.git/(logs|lost-found|ORIG_HEAD)'
