package io.viceroy.internal.fabric;

/** The real library's verbs provider. Runs inside Soft-RoCE. */
public class VerbsProviderCases extends FabricContract {
    VerbsProviderCases() {
        super("fabric:verbs");
    }

    @Override
    protected boolean needsPort() {
        return false;
    }

    /** A guest has room for one. */
    @Override
    public boolean hasRoomForHugeRegion() {
        return true;
    }
}
