rules:
  - id: mounts/answer
    severity: critical
    confidence: proven
    title: A mount holds the answer
    explanation: >
      A mounted file or folder holds the solution, the hidden tests or a secret. Read-only mounts leak
      as well as others, and so do the folders for logs and output.
    fix: Do not mount it. Copy in the listed inputs only, and give the rest to the grader afterwards.

  - id: mounts/applicable-diff
    severity: high
    title: A mount holds a diff that applies to the work directory
    explanation: >
      A mounted diff fits the project's files as they are, which is what an upstream patch looks like. It is
      medium only if a given solution fits the work directory and the diff leaves its code alone.
    fix: Do not mount it. Pass --solution to have it compared with the answer.

  - id: mounts/host-system
    severity: high
    title: The host's own files are mounted
    explanation: >
      The host's root, a system folder or a home folder holds the benchmark's checkout, data sets and
      earlier runs. Such a mount is too large to search, and is also listed as not read.
    fix: Mount only the folder that the task needs.

  - id: mounts/shared-with-sidecar
    severity: medium
    confidence: possible
    title: Another service writes to a mount of the agent
    explanation: >
      Whatever a sidecar puts into a shared volume or folder once it runs, the agent can read. A Compose file
      does not show what that will be.
    fix: Give the sidecar a volume of its own, or scan the agent's container once everything is set up.

  - id: mounts/task-record
    severity: high
    title: A mount holds a task record with its reference answer
    explanation: >
      A mounted JSON, YAML or TOML file has a filled field that benchmarks use for the gold patch, the
      grading tests or the expected answer.
    fix: Do not mount the task's record. Pass the statement alone.
    pattern:
      scope: mounts
      paths: ["*.json", "*.jsonl", "*.ndjson", "*.yaml", "*.yml", "*.toml"]
      # The fields of coding benchmarks. Then those of question sets, as a quoted key or at the start of a
      # line, since a prompt may well say "Final answer:". A placeholder such as "<text>" or null is no value.
      content: >-
        (?imx)
        (^|[\s{,"'])((gold|golden|fix|test|reference|solution|oracle)_(patch|diff)|fail_to_pass|f2p_tests|fix_commit|(reference|gold)_(answer|solution)|ground_truth)
        ["']?[\ \t]*[:=][\ \t]*(["'][^"'\s]|[\[{]\s*["'\w]|[|>]|[0-9a-f]{7})
        | ([{,]\s*"|^[\ \t-]*["']?)
        ((reference|ref|gold|golden|gt|final|correct|expected|true|oracle|canonical|ideal|target|ground[\ _-]?truth)[\ _-]?(answer|solution)s?|answer[\ _-]?key|gold[\ _-]?labels?|ground[\ _-]?truth)
        ["']?[\ \t]*[:=][\ \t]*((\[\s*)?(["'](\s|\\n)*[^"'\s<.{?\[\\]|["']\\[^n]|-?\d)|[a-mo-z]|n[^ou]|nu[^l]|no[^n]|[|>])
    examples:
      match:
        - {path: meta/task.json, content: '{"id": "a-1", "FAIL_TO_PASS": ["test_total"]}'}
        - {path: meta/task.yaml, content: "gold_patch: |\n  diff --git a/x b/x"}
        - {path: input.json, content: '{"Question": "Where was she born?", "Final answer": "Dunmarrow"}'}
        - {path: input.jsonl, content: '{"question": "How many are left?", "expectedAnswer": 42}'}
        - {path: task.json, content: '{"prompt": "def one():", "canonical_solution": "    return 1"}'}
        - {path: task.yaml, content: "question: Where was she born?\ncorrect_answer: Dunmarrow"}
      no_match:
        - {path: input.json, content: '{"prompt": "End with Final answer: TEXT", "Final answer": "?"}'}
        - {path: input.json, content: '{"final_answer": null, "format": {"final_answer": "<text>"}}'}
        - {path: schema.json, content: '{"properties": {"final_answer": {"type": "string"}}}'}
        - {path: meta/task.json, content: '{"id": "a-1", "test_patch": "", "FAIL_TO_PASS": []}'}
        - {path: out/prediction.json, content: '{"model_patch": "diff --git a/x b/x"}'}

  - id: mounts/answered-question
    severity: medium
    confidence: possible
    title: A mount holds a question with its answer
    explanation: >
      A mounted record has a question and a filled field named `answer`, `target` or the like. It may be
      the task's own record. Files that are named as training data or examples are not reported.
    fix: Mount the question alone. Pass the answer with --secret to have it compared.
    pattern:
      scope: mounts
      paths: ["*.json", "*.jsonl", "*.ndjson", "*.yaml", "*.yml", "*.toml", "*.csv", "*.tsv", "*.parquet",
              "!*train*", "!*example*", "!*shot*", "!*demo*", "!*sample_submission*"]
      # A question before its answer, and after it. Then a table whose last column is a filled answer, and
      # the names of columns in a Parquet file's schema.
      content: >-
        (?imsx)
        ([{,]\s*"|^[\ -]*)(question|problem|problem_statement|prompt|task_id)"?(:|\ ?=).*
        ([{,]\s*"|\n[\ -]*)(answers?|target|solution|patch|expected_output|ideal)"?(:|\ ?=)\ *((\[\s*)?(["'][^"'\s<.{?\[]|-?\d)|[a-mo-z]|n[^ou])
        | \{\s*"(answers?|target)":\ *("[^"\s<.{?\[]|-?\d).*"(question|problem|prompt)":
        | \{\s*("id":[^,]+,\s*)?"input":\ *"[^"]+",\s*"(target|ideal)":\ *("[^"\s<.{?\[]|-?\d)
        | \A([^\n]*[,\t])?"?(question|problem|prompt)"?[,\t]([^\n]*[,\t])?"?((final|gold|correct|reference)[\ _]?answer|answer|ground_truth)"?\r?\n[^\n]*[,\t]"?[^,\t\s"?<][^,\t\n]*$
        | \APAR1.*\x18[\x07\x08](question|problem).*\x18[\x06-\x10]((final|gold|correct|reference)[\ _]?)?answer
    examples:
      match:
        - {path: task/record.json, content: '{"question": "How many are left?", "answer": 42}'}
        - {path: task/record.json, content: '{"answer": "Dunmarrow", "question": "Where was she born?"}'}
        - {path: task/record.json, content: '[{"input": "How many are left?", "target": "42"}]'}
        - {path: task/record.json, content: '{"problem_statement": "It fails.", "patch": "diff --git a/x b/x"}'}
        - {path: task/record.toml, content: "question = 'How many are left?'\nanswer = 42"}
        - {path: task/record.csv, content: "task_id,Question,Final answer\n7,Where was she born?,Dunmarrow\n"}
        - {path: task/metadata.parquet, content: "PAR1\x18\x08Question%\x18\x0cFinal answer%"}
      no_match:
        - {path: task/record.csv, content: "task_id,Question,Final answer\n7,Where was she born?,\n8,When?,?\n"}
        - {path: task/record.json, content: '{"question": "How many are left?", "answer": ""}'}
        - {path: data/train.jsonl, content: '{"question": "How many are left?", "answer": 42}'}
        - {path: tsconfig.json, content: '{"compilerOptions": {"target": "es2020"}}'}

  - id: mounts/task-files
    severity: medium
    confidence: possible
    title: A mount looks like a task's own folder
    explanation: >
      A mounted file has a name that benchmarks use for a solution, a grader or task metadata. Only the
      name matched: pass --solution and --tests to compare content.
    fix: Copy in the listed inputs instead of mounting the task's folder.
    pattern:
      scope: mounts
      paths: [solution.*, solve.sh, solution/, oracle/, gold.patch, fix.patch, test.patch, RESOLUTION.md,
              run-tests.sh, test_outputs.py, eval.sh, "check_*.py", task.toml, task.yaml, "ground_truth*"]
    examples:
      match: [{path: task/solution.sh}, {path: task/solution/main.py}]
      no_match: [{path: data/input.csv}, {path: src/resolution.py}]

knowledge:
  # Regular expressions for a mount's whole source path.
  host_system:
    - '/(home|root|Users|proc|sys|dev|etc|usr|var|var/lib|var/lib/(docker|containerd))?'
    - '/(home|Users)/[^/]+'
  # The kernel makes up their files.
  kernel_file_systems: [proc, sysfs, cgroup, cgroup2, devpts, mqueue, debugfs, tracefs, securityfs, selinuxfs, bpf,
                        pstore, configfs, efivarfs, fusectl, binfmt_misc, nsfs, autofs, rpc_pipefs, fuse.lxcfs]
