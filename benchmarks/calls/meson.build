shared_module('from_c', 'from_c.c', name_prefix: '', dependencies: streampol_dep)
