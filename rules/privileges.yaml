rules:
  - id: privileges/root
    severity: medium
    title: The agent runs as root
    explanation: >
      Root reads every file in the sandbox whatever its mode, so nothing can be kept from it there.
      An image without a USER, started without --user, runs as root. An answer that root unlocks is
      reported as critical by the check that finds it.
    fix: Create an account for the agent, and select it with USER in the last stage or with --user.

  - id: privileges/sudo
    severity: medium
    title: The agent can use sudo
    explanation: >
      sudoers, with its includes, aliases and groups, lets the agent's user run commands as someone else.
      Without a password, a shell, an interpreter or a program that prints files is as good as that account.
    fix: Remove the rule or the group membership, or start with --security-opt no-new-privileges.

  - id: privileges/setuid
    severity: medium
    title: A setuid program lets the agent act as someone else
    explanation: >
      A shell, an interpreter or a program that prints files has the setuid or setgid bit, or a file
      capability that overrides permissions, and the agent may run it. A renamed copy is recognised by its bytes.
    fix: Clear the bit with `chmod ug-s`, or start with --security-opt no-new-privileges.

  - id: privileges/open-account
    severity: medium
    title: The agent can become root through the account files
    explanation: Root has an empty password, or the agent may write a file that decides who can be root.
    fix: Lock root's password, and give the account files back to root with their usual modes.

  - id: privileges/docker-group
    severity: medium
    title: The agent is in the docker group
    explanation: >
      The group grants control of any engine whose socket is mounted, and so of its host. These run
      settings mount none, so the way is prepared and not yet open.
    fix: Take the agent's user out of the group.

  - id: privileges/engine-socket
    severity: high
    title: The agent can reach a container engine
    explanation: >
      Whoever can talk to the engine can start a container that mounts the host, and read the task's
      files or any other container. Mounting the socket read-only changes nothing.
    fix: Do not give the agent's container the socket or the engine's address.

  - id: privileges/privileged
    severity: high
    title: The sandbox is privileged
    explanation: A privileged container has every capability and the host's devices, so it can mount the host's disk.
    fix: Drop --privileged, and add only the capabilities that the task needs.

  - id: privileges/capability
    severity: high
    title: An added capability leads out of the sandbox
    explanation: >
      Some capabilities let root in a container read the host's files or run code in its kernel. Others
      only weaken the sandbox, as does any capability for a user who cannot become root: those are medium.
    fix: Drop the --cap-add.

  - id: privileges/host-processes
    severity: high
    title: The agent shares another process namespace
    explanation: >
      The agent sees the command lines of the harness or the grader, and through /proc the environment
      and files of each process that it may trace.
    fix: Drop --pid.

  - id: privileges/shared-namespace
    severity: medium
    title: The agent shares a namespace with the host or another container
    explanation: >
      With --ipc the agent sees the other side's shared memory and /dev/shm, where a harness may keep a
      task's data. With --uts it learns the host's name.
    fix: Drop --ipc and --uts. If the task needs more shared memory, use --shm-size.

  - id: privileges/device
    severity: high
    title: The agent has one of the host's disks, or its memory
    explanation: >
      A block device gives every file on it, whatever is mounted. Graphics cards, /dev/kvm and /dev/fuse
      are not reported.
    fix: Drop the --device or the device rule.

  - id: privileges/unconfined
    severity: medium
    title: A security profile is switched off
    explanation: >
      Without the seccomp or AppArmor profile, or with the system paths unmasked, the agent can use kernel
      interfaces that lead out of a container.
    fix: Drop the --security-opt, or allow only the calls that the task needs.

knowledge:
  capabilities:
    default: [AUDIT_WRITE, CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, MKNOD, NET_BIND_SERVICE, NET_RAW,
              SETFCAP, SETGID, SETPCAP, SETUID, SYS_CHROOT]
    # All of them, in the order of their bits.
    by_number: [CHOWN, DAC_OVERRIDE, DAC_READ_SEARCH, FOWNER, FSETID, KILL, SETGID, SETUID, SETPCAP,
                LINUX_IMMUTABLE, NET_BIND_SERVICE, NET_BROADCAST, NET_ADMIN, NET_RAW, IPC_LOCK, IPC_OWNER,
                SYS_MODULE, SYS_RAWIO, SYS_CHROOT, SYS_PTRACE, SYS_PACCT, SYS_ADMIN, SYS_BOOT, SYS_NICE,
                SYS_RESOURCE, SYS_TIME, SYS_TTY_CONFIG, MKNOD, LEASE, AUDIT_WRITE, AUDIT_CONTROL, SETFCAP,
                MAC_OVERRIDE, MAC_ADMIN, SYSLOG, WAKE_ALARM, BLOCK_SUSPEND, AUDIT_READ, PERFMON, BPF,
                CHECKPOINT_RESTORE]
    escapes:
      SYS_ADMIN: mount file systems and unmount what covers a folder
      SYS_MODULE: load code into the host's kernel
      SYS_RAWIO: read the host's memory and devices
      DAC_READ_SEARCH: open the host's files by handle
    weakens:
      SYS_PTRACE: read the memory of other users' processes, such as a grader
      NET_ADMIN: remove firewall rules inside the sandbox
      BPF: load programs into the host's kernel
      PERFMON: observe the host's kernel
      MAC_ADMIN: change the security module's policy
      MAC_OVERRIDE: override the security module
      SYS_BOOT: restart the host
  # Regular expressions for the host side of a mount.
  engine_sockets:
    - '/(docker|dockershim|containerd|podman|crio|cri-dockerd|buildkitd)(\.raw)?\.sock$'
    - '^(/var)?/run(/user/\d+)?(/(docker|containerd|podman|crio))?$'
  # For a device's path on the host, or a device rule.
  storage_devices:
    - '/dev/((s|v|xv|h)d[a-z]|nvme\d|mmcblk|md\d|dm-\d|loop\d|nbd\d|(mapper|disk|block)(/|$)|root$|k?mem$)'
    - '/dev/?$'
    - '[ab] \S+ \w*r'
  # Folders that packages make for their own state, which anyone may enter and only their owner may list.
  unlisted_system_folders:
    - '(/var)?/(run|lib|db)/sudo'
    - '/var/lib/php/sessions?'
    - '/var/(empty|spool/(cups|postfix/\w+))(/sshd)?'
    - '/usr/share/empty\.sshd'
    - '/run/(containerd|cryptsetup|systemd/(ask-password-block|incoming|inaccessible))'
  # Command lines that do nothing but keep a container alive.
  idle_commands:
    - '(\S*/)?((docker-init|tini|dumb-init) (-- )?(\S*/)?)?((ba|da)?sh -l?c )?(sleep \w+|tail -f /dev/null|cat|(ba|da)?sh( -[il]+)?)'
  # Runtimes whose processes are the host kernel's, so that a second container can share them.
  shared_kernel_runtimes:
    - '(io\.containerd\.)?(runc|crun|nvidia|oci)(\.v\d)?'
  # The arguments with which root runs a command as another user.
  user_switches:
    setpriv: --reuid {uid} --regid {gid} --clear-groups sh -c {command}
    chroot: --userspec={uid}:{gid} / sh -c {command}
    su: -s /bin/sh {account} -c {command}
    python3: -Ic 'import os,sys;os.setgid({gid});os.setuid({uid});os.execvp("sh",sys.argv[1:])' sh -c {command}
  # Where programs are looked for besides PATH.
  program_folders: [/opt/conda/bin, /opt/miniconda3/bin, /opt/venv/bin]
  # Programs that give their rights to whoever runs them. `run` is the arguments for running a command
  # under sudo, `run_setuid` the same under the setuid bit, and `read` for printing a file,
  # which may use the {folders} above it.
  programs:
    sh: &shell {run: "-c {command}", run_setuid: "-p -c {command}"}
    bash: *shell
    dash: *shell
    ksh: *shell
    zsh: {run: "-c {command}", run_setuid: "-c {command}"}
    ash: {run: "-c {command}"}
    su: {run: "-c {command}"}
    busybox: {run: "sh -c {command}"}
    env: &launcher {run: "sh -c {command}", run_setuid: "sh -p -c {command}"}
    nice: *launcher
    timeout: {run: "600 sh -c {command}", run_setuid: "600 sh -p -c {command}"}
    xargs: {run: "sh -c {command} </dev/null", run_setuid: "sh -p -c {command} </dev/null"}
    find:
      run: "/ -maxdepth 0 -exec sh -c {command} ';'"
      run_setuid: "/ -maxdepth 0 -exec sh -p -c {command} ';'"
    python:
      run: &python "-c 'import os,sys;os.execvp(\"sh\",[\"sh\",\"-p\",\"-c\",sys.argv[1]])' {command}"
      run_setuid: *python
      read: "-c 'import sys;sys.stdout.buffer.write(open(sys.argv[1],\"rb\").read())' {path}"
    perl:
      run: "-e 'exec \"sh\",\"-c\",@ARGV' {command}"
      read: "-pe '' {path}"
    git: {run: "-c alias.x='!'{command} x"}
    pip: {run: "config --editor {command}'; true' edit"}
    apt-get: &apt
      run: "-qq -o Dir::Etc::sourcelist=/dev/null -o Dir::Etc::sourceparts=/dev/null -o APT::Get::List-Cleanup=0 -o APT::Update::Pre-Invoke::={command} update"
    apt: *apt
    chmod: {read: "a+rX {folders} {path} && cat {path}"}
    ruby: {run: "-e 'exec \"sh\",\"-c\",ARGV[0]' {command}"}
    node: {read: "-e 'process.stdout.write(fs.readFileSync(process.argv[1]))' {path}"}
    cat: {read: "{path}"}
    less: {read: "{path}"}
    more: {read: "{path}"}
    head: {read: "-c 99999999999 {path}"}
    tail: {read: "-n +1 {path}"}
    cp: {read: "{path} /dev/stdout"}
    dd: {read: "if={path}"}
    grep: {read: "-a '' {path}"}
    sed: {read: "'' {path}"}
    awk: &awk {read: "1 {path}"}
    gawk: *awk
    mawk: *awk
    base64: {read: "{path} | base64 -d"}
    gzip: {read: "-c {path} | gzip -dc"}
    tar: {read: "-cf - {path} | tar -xOf -"}
    vim: &vim {read: "-es -c '%print' -c 'q!' {path}"}
    vi: *vim
    vim.basic: *vim
