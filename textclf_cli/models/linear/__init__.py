"""The linear architectures, on hashed word and character n-grams: NBSVM, naive Bayes, logistic regression and SVM.

In training, feature_blocks.py counts the features and corpus.py chooses those that become columns. Each fit takes a
subset.py of the rows, gives the columns a scaling.py, and learns weights (fit.py). compression.py turns those into
the 8-bit table that scorer.py saves and predicts with.
"""
