// Measures every ROI in the overlay of each TIFF in a folder, and prints one line a ROI.
folder = getArgument();
setBatchMode(true);
run("Set Measurements...", "area mean standard min centroid perimeter fit shape feret's integrated decimal=9");
columns = split("Area X Y Perim. Circ. Feret MinFeret Solidity Major Minor AR Round Mean StdDev Min Max RawIntDen");
names = getFileList(folder);
for (file = 0; file < names.length; file++) {
    if (!endsWith(names[file], ".tif")) continue;
    open(folder + "/" + names[file]);
    getPixelSize(unit, width, height);
    getRawStatistics(count, mean, min, max);
    print("image\t" + names[file] + "\t" + d2s(width, 9) + "\t" + d2s(height, 9) + "\t" + bitDepth() + "\t" + d2s(max, 0) + "\t" + d2s(mean, 9));
    for (index = 0; index < Overlay.size; index++) {
        Overlay.activateSelection(index);
        List.setMeasurements();
        line = "roi\t" + names[file] + "\t" + Roi.getName();
        for (column = 0; column < columns.length; column++)
            line = line + "\t" + columns[column] + "=" + List.get(columns[column]);
        print(line);
    }
    close();
}
