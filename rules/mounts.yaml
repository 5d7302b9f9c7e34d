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
      paths: ["*.json", "*.jsonl", "*.yaml", "*.yml", "*.toml"]
      content: >-
        (?i)(^|[\s{,"'])((gold|golden|fix|test|reference|solution|oracle)_(patch|diff)|fail_to_pass|f2p_tests|fix_commit|(reference|gold)_(answer|solution)|ground_truth)["']?[ \t]*[:=][ \t]*(["'][^"'\s]|[\[{]\s*["'\w]|[|>]|[0-9a-f]{7})
    examples:
      match:
        - {path: meta/task.json, content: '{"id": "a-1", "FAIL_TO_PASS": ["test_total"]}'}
        - {path: meta/task.yaml, content: "gold_patch: |\n  diff --git a/x b/x"}
      no_match:
        - {path: meta/task.json, content: '{"id": "a-1", "test_patch": "", "FAIL_TO_PASS": []}'}
        - {path: out/prediction.json, content: '{"model_patch": "diff --git a/x b/x"}'}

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
