"""The start page, which lists a workspace's runs, and the setup page, which induces a run from uploaded files."""
