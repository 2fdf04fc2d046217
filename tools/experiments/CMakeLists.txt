add_library(txtriage_audit STATIC audit/ledger_audit.cc)
