; Inno Setup 6.3 or newer. packing.py defines Version, Frozen, Windowed and Icon.

[Setup]
AppId=org.cellsel.CellSel
AppName=CellSel
AppVersion={#Version}
VersionInfoVersion={#Version}
; For one user, so that no administrator is needed.
PrivilegesRequired=lowest
DefaultDirName={autopf}\CellSel
DisableProgramGroupPage=yes
ArchitecturesAllowed=x64compatible
ArchitecturesInstallIn64BitMode=x64compatible
MinVersion=10.0.17763
ChangesAssociations=yes
SetupIconFile={#Icon}
UninstallDisplayIcon={app}\{#Windowed}.exe
SolidCompression=yes
WizardStyle=modern

[Tasks]
Name: desktopicon; Description: "{cm:CreateDesktopIcon}"; Flags: unchecked

[InstallDelete]
; An earlier version's libraries must not mix with these.
Type: filesandordirs; Name: "{app}\_internal"

[Files]
Source: "{#Frozen}\*"; DestDir: "{app}"; Flags: recursesubdirs ignoreversion

[Icons]
Name: "{autoprograms}\CellSel"; Filename: "{app}\{#Windowed}.exe"
Name: "{autodesktop}\CellSel"; Filename: "{app}\{#Windowed}.exe"; Tasks: desktopicon

[Registry]
Root: HKA; Subkey: "Software\Classes\.cellproj"; ValueType: string; ValueData: "CellSel.Project"; Flags: uninsdeletekey
Root: HKA; Subkey: "Software\Classes\CellSel.Project"; ValueType: string; ValueData: "CellSel project"; Flags: uninsdeletekey
Root: HKA; Subkey: "Software\Classes\CellSel.Project\DefaultIcon"; ValueType: string; ValueData: "{app}\{#Windowed}.exe,0"
Root: HKA; Subkey: "Software\Classes\CellSel.Project\shell\open\command"; ValueType: string; ValueData: """{app}\{#Windowed}.exe"" open ""%1"""

[Run]
Filename: "{app}\{#Windowed}.exe"; Description: "{cm:LaunchProgram,CellSel}"; Flags: nowait postinstall skipifsilent
