from glcnn.cli import main

main()
