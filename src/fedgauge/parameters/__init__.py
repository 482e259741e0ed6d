"""A study's parameters. conf/base/parameters.yml explains each one."""
