"""SimGrid XML in; hosts, roles and topology out."""
