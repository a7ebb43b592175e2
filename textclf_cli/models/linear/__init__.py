"""The default architecture: a linear SVM on words, word n-grams and character n-grams."""
