"""`--arch encoder`: a pretrained Hugging Face text encoder under a linear head."""
