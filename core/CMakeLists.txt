lh_add_folders(base wire host transport engine)
