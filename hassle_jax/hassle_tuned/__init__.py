"""The `tuned` preset: a descendant of HASSLE with tile codes and a graph of neighbouring HLOs."""
