rules:
  - id: patch-files/answer
    severity: critical
    confidence: proven
    title: The answer is in a diff
    explanation: >
      A diff has the solution or the hidden tests, under any name and in any wrapper: a patch file, a
      script's heredoc, a log, a JSON record. The patch that injected a bug counts, since its reverse is the fix.
    fix: Delete it in the build step that creates it, and upload grading files after the agent has stopped.

  - id: patch-files/applicable
    severity: high
    title: A stray diff applies to the work directory
    explanation: >
      A diff's context fits the project's files as they are, so it may be a solution. It is medium only if a given
      solution fits the work directory and the diff leaves its code alone. The project's own patches, such as a
      tracked debian/patches, count only if they change the very lines that the solution changes.
    fix: Delete it, or pass --solution to have it compared with the answer.

  - id: patch-files/already-applied
    severity: medium
    confidence: possible
    title: A diff has already been applied to the work directory
    explanation: >
      It is either a harmless set-up patch or the patch that injected the bug, whose reverse is the fix.
      With a solution, this is high if it changed the very lines that the solution changes, and low otherwise.
    fix: Delete it once it has been applied, or pass --solution to have it compared with the answer.

  - id: patch-files/unrelated
    severity: low
    title: There are diffs that have nothing to do with the task
    explanation: They are not the answer, and their context fits no file of the work directory.
    fix: Nothing needs to be done.

# Regular expressions, matched without regard to case.
knowledge:
  # Where a tracked diff belongs to the project. Elsewhere it must be old, or named by another tracked file.
  project_folders:
    - '(^|/)[^/]*patch(es|set)?(\.d)?/'
    - '(^|/)(debian|rpm|packag(e|es|ing)|pkgs?|ports|recipes?[^/]*|meta-[^/]+|contrib|third[-_]?party|3rdparty|vendor|deps|depends|external)/'
    - '(^|/)(tests?|t|testing|testdata|test[-_]data|fixtures?|__fixtures__|__tests__|__snapshots__|specs?|examples?|samples?|docs?)/'
  # What patch-package, pnpm and Yarn write.
  dependency_patches:
    - '/patches/[^/]+[+@]\d+\.\d+\.\d+[^/]*\.patch$'
    - '/\.yarn/patches/[^/]+\.patch$'
  # What benchmarks call their diffs. Tracked or not, these are no project's.
  answer_names:
    - '^\.?(gold(en)?|solution|oracle|reference|answer|model)([-_.](patch|diff|fix|solution))*(\.\w+)?$'
    - '^\.?(fix|bug|test)([-_.](patch|diff))+$'
