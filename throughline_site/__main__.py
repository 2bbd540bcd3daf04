from throughline_site.doors.entry import main

main()
