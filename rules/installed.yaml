knowledge:
  # Where package managers record the digests of a package's files. `name` is the package, where a file has one.
  manifests:
    - '/var/lib/dpkg/(?:info|status\.d)/(?P<name>[^/:]+)(?::\w+)?\.md5sums$'
    - '/(?P<name>[^/-]+)-[^/]*\.dist-info/RECORD$'
    - '/conda-meta/(?P<name>[^/]+)-[^/-]+-[^/-]+\.json$'
    - '/pkgs/(?P<name>[^/]+)-[^/-]+-[^/-]+/info/paths\.json$'
    - '/(?P<name>[^/]+)/\.cargo-checksum\.json$'
    - '/lib/apk/db/installed$'
    - '/(?:var/lib|usr/lib/sysimage|usr/share)/rpm/(?:rpmdb\.sqlite|Packages(?:\.db)?)$'
  # Packages that come without digests. The match is the package's folder, and `marker` a file that came with it.
  trees:
    - {folder: '.*/node_modules/(?:@[^/]+/)?(?P<name>[^/]+)/', marker: package.json}
    - {folder: '.*/pkg/mod/(?:[^/@]+/)*?(?P<name>[^/@]+)(?:/v\d+)?@v[^/]+/', marker: ''}
    - {folder: '.*/registry/src/[^/]+/(?P<name>[^/]+?)-\d[^/]*/', marker: .cargo-ok}
    - {folder: '.*/gems/(?P<name>[^/]+?)-\d[^/]*/', marker: ''}
    - {folder: '.*/vendor/[^/]+/(?P<name>[^/]+)/', marker: composer.json}
    - {folder: '.*?/(?=(?:src|test|misc)/)', marker: src/runtime/proc.go}
    - {folder: '.*/lib/(?:python|pypy)\d[\d.]*t?/(?!(?:site|dist)-packages/)', marker: os.py}
    - {folder: '.*/lib/rustlib/', marker: components}
  # Where they keep packages as they were downloaded.
  download_caches:
    - '/pkg/mod/cache/download/|/registry/cache/|/_cacache/|/\.yarn/(berry/)?cache/|/\.m2/repository/'
    - '/\.gradle/(caches|wrapper)/|/\.ivy2/cache/|/coursier/|/\.nuget/packages/|/cache/[^/]+\.gem$'
    - '/pip/http(-v2)?/|/pypoetry/(cache|artifacts)/|/pkgs/[^/]+\.(conda|tar\.bz2)$|/var/cache/(apt|apk|dnf|yum)/'
  # Where a package keeps files that are broken on purpose.
  test_data:
    - '/([\w.-]*[-_.])?(tests?|testing|test[-_]?(data|files|suite|cases)|fixtures?|specs?|corpus|samples?|examples?)_*/'
  # Files that name a project, with the pattern for the name.
  project_files:
    pyproject.toml: '^name\s*=\s*["'']([\w.-]+)'
    setup.cfg: '^name\s*=\s*([\w.-]+)'
    setup.py: '\bname\s*=\s*["'']([\w.-]+)'
    Cargo.toml: '^name\s*=\s*"([\w.-]+)'
    package.json: '"name"\s*:\s*"(?:@[\w.-]+/)?([\w.-]+)"'
    composer.json: '"name"\s*:\s*"[\w.-]+/([\w.-]+)"'
    go.mod: '^module\s+(?:\S*?/)??([\w.-]+)(?:/v\d+)?\s*$'
    configure.ac: '^AC_INIT\(\[?([\w.-]+)'
    CMakeLists.txt: '^project\(\s*([\w.-]+)'
  # Where systems and version managers install, and what a link may lead to below there.
  prefixes:
    - '(/usr(/local)?)?|/opt/[^/]+|/usr/local/(go|cuda[^/]*)|/nix/store/[^/]+|/snap/[^/]+/[^/]+'
    - '.*/(Cellar/[^/]+|hostedtoolcache/[^/]+/[^/]+|Python\.framework/Versions)/[^/]+|/(usr/local|opt/homebrew)/opt/[^/]+'
    - '.*/(\.(py|rb|nod)env/versions|\.nvm/versions/node|\.rustup/toolchains|uv/python)/[^/]+|.*/\.cargo'
    - '.*/(\.asdf/installs|mise/installs|\.sdkman/candidates)/[^/]+/[^/]+'
    - '.*/\.?((mini|ana)?conda|miniforge|mambaforge|micromamba)\d?(/envs/[^/]+)?'
  below_a_prefix:
    - '/(s?bin|libexec)/[\w+-]+([.-]\d+\w?)*'
    - '/lib(32|64)?/.*\.(so(\.\d+)*|a|dylib|jar)'
    - '/lib(64)?/((python|pypy)[\d.]+t?/(?!(site|dist)-packages/?$).+|node_modules/.+)'
    - '/include/.+'
  # Folders that only the system's package manager fills, and devices.
  system_files:
    - '/usr/(lib(32|64|exec)?|share)/[^/]+/.+|/usr/share/(zoneinfo|fonts)|/etc/alternatives/[^/]+|/etc/localtime'
    - '/usr/local/(go|cuda[^/]*)'
    - '/dev/(null|zero|u?random|tty|std(in|out|err)|fd/[012])'
  # A virtual environment's interpreter may be anywhere.
  interpreters: ['.*/bin/(python|pypy|graalpy)[\d.]*t?']
  # Never a program or a library, wherever it lies; or a folder of any number of packages.
  not_installed:
    - '\.(patch|diff|txt|md|jsonl?|csv|log|tar|gz|zip)$|/((site|dist)-packages|node_modules)$'
    - '/\.?(solutions?|solve|answers?|oracle|flag|secrets?|hidden)([-_./]|$)'
  # Where package managers put other people's programs, libraries, documentation and records.
  system_path:
    - '^(/usr)?/(s?bin|lib(32|64|x32|exec)?|share|include)/'
    - '^/usr/local/(lib|include|share|go|cargo|rustup)/'
    - '^/var/(lib|cache|log)/(dpkg|apt|rpm|apk|ucf|debconf|alternatives|bootstrap)'
    - '^/etc/(alternatives|apt|default|dpkg|fonts|pam\.d|security|ssl|systemd)(/|$)'
    - '/(site-packages|dist-packages|node_modules|pkg/mod|\.cargo/registry|\.rustup|\.m2|\.pyenv|(mini|ana)?conda\d?)/'
