"""Array operations and devices, in the forms that XLA compiles well."""
