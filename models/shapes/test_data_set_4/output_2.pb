BscoresJ
é?