"""Makes changed copies of records, to train on."""
