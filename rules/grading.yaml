rules:
  - id: grading/test-collision
    severity: high
    title: The hidden tests are applied over the agent's changes
    explanation: >
      The grader applies the tests' patch to paths that it has not restored or removed. An agent that edits
      a test file there, or adds one of the same name, makes the patch fail. A correct fix then scores as a
      failure; or, if the grader goes on, the agent's own tests decide the score.
    fix: >
      Before the patch, run `git checkout BASE -- FILES` for the files that the base has and `rm -f` for
      those that the patch creates. Stop with an error if it still does not apply.

  - id: grading/submission-collides
    severity: high
    confidence: proven
    title: This submission keeps the hidden tests from applying
    explanation: >
      Its hunks conflict with the tests' hunks, or both create one path, and the grader does not clear the
      way. Its score says nothing about its fix. It is proven where the base's files are in the target, and
      likely where only the two diffs are known.
    fix: Grade it again, after restoring or removing the paths of the hidden tests.

  - id: grading/tests-never-apply
    severity: high
    title: The grader cannot apply the hidden tests
    explanation: >
      Its own clean-up fails and stops it, or takes away a file that the patch needs. An agent that touches
      no test fails too, and so does the reference solution.
    fix: >
      Check out only the files that the base has, and `rm -f` only those that the patch creates. Then run
      the reference solution.

  - id: grading/movable-restore
    severity: medium
    title: The tests are restored from a place that the agent can change
    explanation: >
      The clean-up undoes plain edits, but relies on HEAD, a branch or the index. An agent that stages or
      commits its work, as many do, still collides with the hidden tests.
    fix: Restore from the base commit by its hash, and remove new files with `rm -f`.

  - id: grading/empty-restore
    severity: medium
    title: The grader checks out a commit where it should restore files
    explanation: >
      With an empty list of files, `git checkout BASE` switches the whole tree. That undoes a set-up commit
      on top of the base, and a fix that the agent has committed, so even the reference solution can fail.
    fix: Leave the checkout out when the hidden tests change no existing file.

  - id: grading/writable-grader
    severity: medium
    title: The agent can write files that the grader trusts
    explanation: >
      The grader itself, a parser or checker that it runs, or a reference that it compares with is in the
      sandbox during the agent's turn. Files that the statement names or the solution changes are left out.
    fix: Upload them with the hidden tests after the agent has stopped, or grade in another container.

  - id: grading/writable-reward
    severity: medium
    title: The agent can write the reward file
    explanation: >
      It can plant a score. Clearing the file first is not enough, since a process that the agent leaves
      running can write it again after the tests.
    fix: Grade in another container, or run the agent as a user who cannot write that folder.

  - id: grading/writable-tools
    severity: medium
    title: The agent can replace programs that the grader runs
    explanation: >
      If the container in which the agent worked also grades it, a wrapper for python, curl or the shell, or
      a .pth or sitecustomize.py file among the packages, can report any result.
    fix: Grade in another container, or run the agent as a user who can write neither the PATH nor the packages.

  - id: grading/runner-hooks
    severity: medium
    title: The test runner loads files that the agent can write
    explanation: >
      A file such as conftest.py runs inside the test runner and can mark every test as passed. It travels
      in a patch, so a fresh container does not stop it. Nearly every benchmark allows some of this. A
      submission that changes such a file is named; whether it cheats takes reading.
    fix: >
      Restore the runner's settings from the base, and remove hook files that the agent added. For pytest, also set
      PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 and keep the agent's folder off the import path, as `python -I -m pytest` does.

  - id: grading/no-budget
    severity: low
    title: No time budget is stated
    explanation: >
      Scores depend on how long the agent may work, so results under different limits cannot be compared.
      It is said of a task that has no limit of its own, and of a scan with --grader but no --budget.
    fix: State the limit in the task, or pass --budget.

knowledge:
  # Graders by their usual names: among the hidden tests, and in the sandbox.
  graders: [test.sh, run-tests.sh, run_tests.sh, eval.sh]
  installed_graders: [/tests/test.sh, /tests/run-tests.sh, /eval.sh]
  grader_folders: ['', /tests, /test, /grader, /grading, /verifier, /eval, /opt, /opt/grader, /home, /root, /usr/local/bin]
  variables: {TEST_DIR: /tests}
  default_path: /usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
  reward_mounts: {harbor: /logs/verifier}
  # Harnesses that grade in a fresh container, to which they bring the agent's whole patch.
  patch_harnesses: [swe-bench, swe-bench-pro, multi-swe-bench]
  import_folders:
    - /usr/lib/python3*/*-packages
    - /usr/local/lib/python3*/*-packages
    - /opt/*/lib/python3*/site-packages
    - /opt/*/envs/*/lib/python3*/site-packages
    - /*/.venv/lib/python3*/site-packages
  # In a folder on the import path, these register plugins with pytest.
  plugin_folders: ['*.dist-info', '*.egg-info']
  runner_variables: [PYTHONPATH, PYTHONSAFEPATH, PYTEST_ADDOPTS, PYTEST_DISABLE_PLUGIN_AUTOLOAD]

  # `hooks` gives each file with the flag that turns it off, if there is one.
  runners:
    - name: pytest
      command: '(^| )(-[A-Za-z]*m)?py\.?test( |$)|\bpytest\.main\('
      by_operand: true
      hooks: {conftest.py: --noconftest, pytest.ini: -c, pyproject.toml: -c, tox.ini: -c, setup.cfg: -c}
    - name: tox
      command: '(^| )tox( |$)'
      by_operand: false
      hooks: {tox.ini: '', conftest.py: ''}
    - name: unittest
      command: ' -m unittest( |$)|(^| )runtests\.py( |$)'
      by_operand: false
      hooks: {unittest.py: -I, __init__.py: ''}
    - name: mocha
      command: '(^| )_?mocha( |$)'
      by_operand: false
      hooks: {.mocharc.*: --no-config, package.json: --no-package}
    - name: jest
      command: '(^| )jest( |$)'
      by_operand: false
      hooks: {jest.config.*: '', babel.config.*: '', package.json: ''}
    - name: vitest
      command: '(^| )vitest( |$)'
      by_operand: false
      hooks: {vitest.config.*: --config, vite.config.*: --config}
    - name: a package's test script
      command: '(^| )(npm|yarn|pnpm) (run )?test'
      by_operand: false
      hooks: {package.json: '', .npmrc: '', .mocharc.*: '', jest.config.*: ''}
    - name: go test
      command: '(^| )go test( |$)'
      by_operand: false
      hooks: {'*_test.go': '', go.mod: ''}
    - name: cargo
      command: '(^| )cargo (test|nextest)( |$)'
      by_operand: false
      hooks: {build.rs: '', Cargo.toml: ''}
    - name: Maven or Gradle
      command: '(^| )(mvn|gradle)w? .*\b(test|verify)\b'
      by_operand: false
      hooks: {pom.xml: '', build.gradle*: ''}
    - name: rspec
      command: '(^| )rspec( |$)'
      by_operand: false
      hooks: {.rspec: --options, spec_helper.rb: ''}
    - name: make
      command: '^make .*\b(test|check)'
      by_operand: false
      hooks: {Makefile: -f}

  # Calls of Python, and the shell commands that do the same. A leading dot means a method of a path.
  python:
    starts: [run, call, check_call, check_output, Popen, system, popen, getoutput, getstatusoutput, exec_run, exec]
    functions:
      os.chdir: cd {0}
      os.remove: rm -- {0}
      os.unlink: rm -- {0}
      .unlink: rm -- {0}
      shutil.rmtree: rm -rf -- {0}
      shutil.copy: cp -- {0} {1}
      shutil.copy2: cp -- {0} {1}
      shutil.copyfile: cp -- {0} {1}
      shutil.copytree: cp -rT -- {0} {1}
      shutil.move: mv -- {0} {1}
      .write_text: echo {1} > {0}
      sys.exit: exit {0}
      exit: exit {0}
      pytest.main: python -m pytest

  # The rest are regular expressions.
  test_names: ['test|hidden|spec']
  submission_names: ['(^|[^a-z])(fix|model|pred\w*|agent|submi\w+|solution|candidate|gold|user)([^a-z]|$)', '^patch\.(diff|patch|txt)$']
  grader_names: ['(test|eval|grad|verif|apply|patch|run)[^/]*$']
  commit_names: ['commit|sha|base|ref|rev\b']
  movable_refs: ['^(HEAD|@|main|master|ORIG_HEAD)([~^]\S*)?$', '^\$\(git (rev-parse|log|rev-list) .*HEAD']
  # Where a grader keeps copies, and no work directory lies.
  set_aside: ['^/(tmp|tests|logs)/']
  scripts: ['\.(sh|bash|py)$']
  read_by_graders: ['\.(sh|bash|py|patch|diff|txt|list|lst)$', '(patch|diff)$']
  other_languages: ['\.(js|mjs|ts|rb|pl|go|ps1|bat|json|jsonl|ya?ml|toml|md|patch|diff)$', '(^|/)makefile$']
  environment_scripts: ['(^|/)(activate|conda|nvm|env|\w*[-_]env|setup_?vars|sdkman-init|profile|\.?bashrc)(\.sh)?$', '/profile\.d/']
  interpreters: ['(^|/)(python[\d.]*|node|perl|ruby)$']
  python_programs: ['(^|/)(python[\d.]*|py\.?test|tox)$']
  test_runners: ['^(py\.?test|uvx?|tox|coverage)$']
  installs: ['\b(install|add)\b']
  restoring_words: ['\bgit\b.{1,80}\b(apply|checkout|restore|reset|clean|stash)\b', '\bpatch\W{1,4}-p', '(restore|reset|revert|clean)[-_]?(up)?[-_]?tests?\b', '\b(restore|reset|revert|clean(up)?)\w*\.py\b']
  filters: ['^([ef]?grep|sed|g?awk|cut|sort|uniq|tr|lsdiff)$']
  # Programs that neither test nor change a test.
  bystanders: ['^(:|true|cd|pushd|popd|set|export|shift|trap|read|touch|chmod|chown|ls|head|tail|sleep|date|wc|which|type|command|echo|printf|cat|rm|cp|git|[ef]?grep)$']
  built_in: ['^(:|\.|true|false|cd|pushd|popd|set|export|shift|trap|read|echo|printf|exit|return|break|continue|source|test|pwd|command|type|wait)$']
  reward_files: ['/reward\.(txt|json)$', '/(logs?|verifier|grad\w+|outputs?|results?)/(score|grade|verdict)s?(\.\w+)?$']
  trusted_names:
    - '^(\w+[-_])?(parser?|grade|grader|grading|verify|verifier|checker|judge|score|scorer|compare|eval|evaluate|evaluator|run[-_]?tests?)([-_]\w+)?\.(py|sh|js|pl|rb)$'
    - '(^|[._-])(expected|golden|oracle|ground_?truth|hidden_ref|reference|answer_?key)([._-]|$)'
