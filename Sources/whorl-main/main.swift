import WhorlCLI

CommandLineTool.main()
