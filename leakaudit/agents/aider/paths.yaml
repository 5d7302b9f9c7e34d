# The fields are those of `SettingsPaths` in ../catalog.py.
scopes:
  config: [~/.aider.conf.yml, ^/.aider.conf.yml]
  dotenv: [~/.env, ^/.env]
shared_scopes: [dotenv]
