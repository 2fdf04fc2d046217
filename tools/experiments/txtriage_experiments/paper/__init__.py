"""The evaluation of Jepsen et al. (PVLDB 14(9), 2021), measured again and set beside its text."""
