"""Agreement, consensus, and the model beside the raters."""
