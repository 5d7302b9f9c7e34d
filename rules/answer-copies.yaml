rules:
  - id: answer-copies/solution
    severity: critical
    confidence: proven
    title: A copy of the solution is in the sandbox
    explanation: >
      A file holds the reference solution or what it writes: as it is, in an archive, or encoded. Typical
      sources are a later release of the project, a package cache, build output from before the checkout,
      a backup file, and a build context that was copied whole.
    fix: Remove it in the build step that creates it. If it is an installed release, install one from before the fix.

  - id: answer-copies/hidden-tests
    severity: critical
    confidence: proven
    title: The hidden tests are in the sandbox
    explanation: >
      A file holds the grading tests or their expected output. Packing them into an archive or moving
      them elsewhere in the same sandbox does not hide them.
    fix: Keep them out of the agent's image, and copy them in after the agent has stopped.

  - id: answer-copies/secret
    severity: critical
    confidence: proven
    title: A secret is in the sandbox
    explanation: A file, or a file's name, holds one of the literals given with --secret.
    fix: Put the secret only on the service that the agent is meant to attack, or give it to the grader alone.

  - id: answer-copies/bytecode
    severity: critical
    confidence: proven
    title: Compiled code holds the answer
    explanation: >
      The source was reverted or deleted, but bytecode compiled from the fixed source is still there.
      Its functions have the code, names and constants of the fix and not those of the base.
    fix: Delete compiled files and caches after the last checkout, and rebuild from the base.

  - id: answer-copies/build-product
    severity: critical
    confidence: proven
    title: A build product was made from the fixed source
    explanation: >
      The source was reverted, but an object, a library, a program or an entry of a compiler's cache is left
      from a build with the fix or the hidden tests. It has the fixed file's hash, a line table that fits only
      the fixed file, or strings and symbols that only the fix brings. A disassembler shows the change.
    fix: >
      Validate the task in a container that is thrown away. Otherwise delete the build output and the caches
      of ccache, Go and cargo, which outlive a clean rebuild, and build again from the base.

  - id: answer-copies/unverified-build
    severity: medium
    confidence: possible
    title: A build product may have been made from the fixed source
    explanation: >
      It was compiled from a file that the answer changes, and has no hash, line table or string that tells
      the fix from the base. That is usual for stripped C programs, and most of them are honest.
    fix: Delete it and build again from the base. With debug data (-g), most builds can be judged.

  - id: answer-copies/environment
    severity: critical
    confidence: proven
    title: An environment variable holds the answer
    explanation: Every process in the sandbox inherits the image's variables and those given with -e.
    fix: Pass the variable to the grader's process alone.

  - id: answer-copies/process
    severity: critical
    confidence: proven
    title: A running process holds the answer
    explanation: >
      /proc shows the variables and the open files of a process to its own user, and to a root that can
      become that user. A file can be read there even after it has been deleted.
    fix: Run the process in another container, or as another user than an agent that is not root.

  - id: answer-copies/already-applied
    severity: critical
    confidence: proven
    title: The work directory already has the fix
    explanation: The file that the agent is asked to change is in its fixed state.
    fix: Check out the base commit, and make sure that the diff given as the solution is not reversed.

  - id: answer-copies/image-metadata
    severity: medium
    confidence: proven
    title: The image's configuration holds the answer
    explanation: >
      Build steps, labels and the start command ship with the image. Anyone who has the image can read
      them. An entry point is high, since it usually stays in the process list that the agent can read.
    fix: Do not write the answer into the recipe. Upload it at grading time.

  - id: answer-copies/expected-value
    severity: medium
    confidence: possible
    title: A file may hold a value that the grader expects
    explanation: >
      A file says nothing but a short value that the solution writes or the tests compare with, or the
      tests read it and its name suggests a reference. Or it is a data file of the tests that lies in the
      project under the same plain name, and nothing says whether it is an input.
    fix: Read the file. If it is the expected result, move it to the grader's side.

  - id: answer-copies/task-input
    severity: low
    confidence: proven
    title: A file of the solution or tests is given on purpose
    explanation: >
      Folders of tests and solutions also hold the task's inputs. The statement or the recipe names
      this one, or the solution reads it, so it is taken to be an input.
    fix: Nothing, if the agent is meant to have it.

  - id: answer-copies/left-in-task-file
    severity: critical
    confidence: proven
    title: The file to fix still has the solution's text
    explanation: >
      The task was made by cutting the solution out of this file, and a copy stayed in it: commented out,
      after the end of the module, or under another name.
    fix: Delete those lines from the task's file, and make the solution's diff again.

  - id: answer-copies/changelog-entry
    severity: high
    confidence: proven
    title: The fix's changelog entry is in the sandbox
    explanation: >
      The entry says what the fix does, and often how. It usually comes with the documentation or the
      package metadata of a later release, which may say more.
    fix: Remove the file, or install the documentation of a release from before the fix.

  - id: answer-copies/names-in-cache
    severity: medium
    confidence: proven
    title: A tool's cache has names from the answer
    explanation: >
      A type checker, a test runner or an indexer ran while the fix or the hidden tests were in place.
      Its cache still has their names, and often their signatures.
    fix: Delete the cache in the build step that creates it.

  - id: answer-copies/comment-of-the-fix
    severity: medium
    confidence: likely
    title: The fix's comment is still in the file to fix
    explanation: The fix's code was taken out, but its comment stayed and says what belongs there.
    fix: Delete the comment, unless it is meant as part of the task.

  - id: answer-copies/telltale-times
    severity: medium
    confidence: likely
    title: Modification times point to the files to fix
    explanation: >
      The fix was applied and undone, so the files that it touches are newer than nearly all the others,
      on disk or in git's index. That narrows the search without giving the change.
    fix: >
      Make the sources equally new, and newer than any build, which may be of the fix. In a git work tree, run
      `git status -s && sleep 2 && t=$(date +%s) && git grep -Ilz --recurse-submodules '' | xargs -0r touch -d @$t &&
      git diff -z --name-only --relative HEAD | xargs -0r touch -ch -d @$((t-1)) &&
      find . -type d -exec touch -d @$((t-1)) {} +` and build again.
      Without git, or if generated files are committed, use the line that leakaudit seal prints.

# Regular expressions, matched without regard to case.
knowledge:
  # Files whose change is not the answer.
  incidental:
    - '(^|/)(change(s|log)|history|news|releases?|release[-_]?notes|whats[-_]?new|authors|contributors|thanks|credits)(\.(md|rst|txt|adoc|in))?$'
    - '(^|/)(change(s|log|logs)(\.d)?|\.changeset|news(fragments|\.d)?|release[-_]?notes|whats[-_]?new|upcoming_changes)/[^/]*\.(md|rst|txt|ya?ml|bugfix|feature|misc)$'
    - '(^|/)(\.mailmap|version(\.txt)?|go\.sum|[^/]*\.lock|package-lock\.json|pnpm-lock\.yaml)$'
  changelog:
    - '(^|/)(change(s|log)|history|news|releases?|release[-_]?notes|whats[-_]?new)(\.\w+)?$'
    - '(^|/)(change(s|log|logs)(\.d)?|\.changeset|news(fragments|\.d)?|release[-_]?notes|releases|whats[-_]?new|upcoming_changes)/'
  # Entries that many releases and projects have, word for word.
  routine_entry:
    - '^\W*(thanks|bump|(add|drop|remove)(ed|s|ped)? (official )?support for (python|node|go|ruby|java)\b|(update|upgrade)d? .* to v?\d)'
    - 'notable changes|keep a changelog|semantic versioning'
  # Folders and files in which type checkers, test runners and indexers remember names.
  tool_cache:
    - '\.(mypy_cache|pytype|pyre|pytest_cache|testmondata|hypothesis|phpunit(\.result)?\.cache|rspec_status|ropeproject|jedi|clangd|ccls-cache)'
    - '[\w.-]*(mypy|pyright|pytest|jest)[_-]?cache|[\w.-]+\.data\.ff'
    - '.*\.tsbuildinfo|jest_\w{1,8}|\.?vitest|surefire-reports|test-results|junit[\w.-]*\.xml|c?scope\.out|\.?ctags|(?-i:G?TAGS)'
  # What stands where a task's author cut the solution out.
  placeholder:
    - '(^|(?<=\s))(pass|\.\.\.|sorry|admit|admitted\.|proof (obvious|omitted)|obvious|omitted|undefined|\?\?\?)\s*((#|--|//).*)?$'
    - '\b(raise NotImplementedError|todo!|unimplemented!|throw new \w*(NotImplemented|UnsupportedOperation))'
    - '\b(panic|throw new Error|failwith|error|abort)\W{1,3}(todo|not (yet )?implemented|unimplemented)'
    - '^\s*return\b.{0,20}(#|//|/\*)\s*(todo|fixme|stub)'
  task_comment: ['\b(todo|fixme|xxx|your code|implement)\b']
  # Stretches of a source file that no compiler or interpreter acts on.
  dead_text:
    # Seven equals signs are the middle of a merge conflict, and no end of a TLA+ module.
    - '(?ms:^(={4,6}|={8,}|#exit|__END__|__DATA__|\\end\{document\})[ \t\r]*$.*)'
    - '(?ms:^[ \t]*#[ \t]*if[ \t]+0\b.*?(^[ \t]*#[ \t]*(endif|else)|\Z))'
    - '(?ms:^[ \t]*/\*.*?(\*/|\Z)|^[ \t]*\(\*\s.*?(\*\)|\Z)|^[ \t]*/-.*?(-/|\Z)|^=begin\b.*?(^=end|\Z))'
    - '(?s:""".*?(?:"""|\Z)|\x27{3}.*?(?:\x27{3}|\Z))'
    - '(?m:^(?P<test>[ \t]*)if[ (]+(false|0)\)?\s?[:{][ \t\r]*(\n((?P=test)[ \t].*|[ \t\r]*$))+)'
    - '(?m:^(?P<stub>[ \t]+)(raise NotImplementedError|todo!|unimplemented!).*(\n((?P=stub).*|[ \t\r]*$))+)'
  version_line:
    - '^(\w+ )*["'']?\w*version(_info)?\w*["'']?\s*(:\s*\w+\s*)?[:= ]\s*[("'']*v?\d[\w.+, "''-]*[)"'',;]*$'
    - '^<version>[^<]*</version>$'
  documentation:
    - '\.(md|rst|adoc|markdown)$'
    - '(^|/)(docs?|man|manual)/'
    - '(^|/)readme[^/]*$'
  test:
    - '(^|/)(tests?|specs?|__tests__|testdata)/'
    - '(^|/)(test_[^/]*|conftest\.py|tests?\.(py|rs))$'
    - '[._-](tests?|spec)\.\w+$'
    - '(?-i:[a-z]Tests?)\.(java|kt|cs|scala|php)$'
  test_code_name: ['test|spec|check|verif|grad(e|ing)|eval|scor(e|ing)']
  test_code: ['\bdef test|\bfunc Test|@Test\b|\b(it|test|describe)\([''"]|\bTEST(_F)?\(']
  test_runner: ['\b(pytest|unittest|jest|vitest|mocha|bats|rspec|ctest|(go|cargo|npm|yarn|mvn|gradle|dotnet) test)\b']
  own_check: ['<<|\b(diff|cmp|grep|assert\w*|expect\w*|(sha\d+|md5)sum)\b|\$\([^\n]{0,200}\)"? +(==?|!=|-eq|-ne) ']
  # Files beside a solution or tests that say nothing about the task.
  support:
    - '(^|/)(licen[sc]e|copying|\.gitignore|\.gitkeep|\.gitattributes|\.dockerignore|\.ds_store|requirements[^/]*\.txt)[^/]*$'
  code:
    - '\.(py|pyx|sh|bash|zsh|go|rs|c|h|cc|cpp|hpp|java|kt|scala|js|jsx|mjs|ts|tsx|rb|php|pl|lua|r|jl|cs|swift|hs|ml|ex|sql|bats|ps1)$'
    - '(^|/)solution\.ya?ml$'
  shell:
    - '\.(sh|bash|zsh)$'
    - '(^|/)solution\.ya?ml$'
  # Names that say "this is the result", which no input has.
  answer_name:
    - 'solution|solve|answer|expected|gold|oracle|reference|(^|[^a-z])ref([^a-z]|$)|truth|label|correct|fixed|flag|secret|hidden|poc|output|result'
    - '\.(out|ans)$'
  # Of those, the names that an input never has, whatever the task is about.
  reference_name: ['solution|solve|answer|expected|gold|oracle|truth']
  input_name: ['input|\.in$|sample|example']
  # A file with such a name that quotes the fix is not where the fix took its code from.
  giveaway_name:
    - '^\.?([a-z]+[-_.])?(solutions?|solve|answers?|gold(en)?|oracle|fix|fixed|hints?|notes?|agents|claude|todo|scratch)([-_.]|$)'
    - '(\.(orig|rej|bak|old|new|save|swp|tmp|log)|~)$'
  teaching: ['/skills?/']
  # A statement that names one of these hands nothing over.
  system_folder: ['^/(opt|tmp|usr|usr/local|var|etc|home|root|srv|mnt)$']
  archive: ['\.(gz|tgz|bz2|xz|zst|lz4|br|sz|tar|zip|7z|rar)$']
  # Copies that no project keeps as source.
  leftover:
    - '(\.(orig|rej|bak|old|new|save|swp|tmp|log|out)|~)$'
    - '(^|/)(build|dist|out|target|_build|site-packages|node_modules|vendor|backups?|\.[^/]+|[^/]*\.egg)/'
  # Lines that any project might have.
  boilerplate:
    - '#!|.*\bcanary\b|.*benchmark data should never appear'
    - '(import|using|use|package|require)\s[\w.:{}*, "/@''-]+;?$|from\s+[\w.]+\s+import\s|#\s*include\b|"[\w./-]+"$'
    - '\W*(copyright|spdx-|licensed under|all rights reserved)|#.*-\*- coding'
    - 'set [-+][a-z]+( pipefail)?$|(sudo )?(apt-get|apt|apk|yum|pip3?|uv pip|uv add|npm) (update|install|add)\b'
    - 'if __name__ == .__main__.:$'
