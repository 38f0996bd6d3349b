// Tests of the bindings, which checks/clients.sh runs. A failure is an unhandled exception.

using System;
using System.IO;

switch (args)
{
    case ["layout"]:
        Layout.PrintAssertions();
        return 0;
    case ["play", string tokenFile]:
        Offline.Run();
        Online.Run(File.ReadAllBytes(tokenFile));
        return 0;
    case ["haven", string tokenFile]:
        Abilities.Run(File.ReadAllBytes(tokenFile));
        return 0;
    case ["follow", string tokenFile, string cache]:
        Following.Run(File.ReadAllBytes(tokenFile), cache);
        return 0;
    default:
        Console.Error.WriteLine("usage: Tests layout | Tests play TOKEN_FILE | Tests haven TOKEN_FILE | Tests follow TOKEN_FILE DIR");
        return 2;
}
